"""How much `cuvbench repair` gains, and how often it claims a gain that is none."""
