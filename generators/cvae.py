from cuvbench.generators.msp import Msp


class ConditionalVae(Msp):
    """placeholder"""
