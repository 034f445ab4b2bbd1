"""Counterfactual image generators."""

from typing import TYPE_CHECKING

from cuvbench.core.registry import Registry

if TYPE_CHECKING:
    from cuvbench.generators.base import Generator

GENERATORS: "Registry[Generator]" = Registry(
    "generator",
    "cuvbench.generators.base:Generator",
    {
        "cuvgan": "cuvbench.generators.cuvgan.recipes:CuvGan",
        "cuvgan-paper": "cuvbench.generators.cuvgan.recipes:CuvGanAsPublished",
        "flowedit": "cuvbench.generators.flowedit.generator:FlowEdit",
        "msp": "cuvbench.generators.msp:Msp",
        "msp-scm": "cuvbench.generators.msp:CausalMsp",
        "cvae": "cuvbench.generators.cvae:ConditionalVae",
        "identity": "cuvbench.generators.identity:Identity",
    },
)
