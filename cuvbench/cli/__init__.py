"""The command line: one module for each command, each a thin call of the API."""

import os
import sys
import warnings
from importlib import import_module
from io import TextIOWrapper
from typing import Any, cast

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from cuvbench.cli.audit import retire_before_parsing
from cuvbench.core.errors import InputError, TrainingError

COMMANDS = ("run", "report", "audit", "repair", "fit", "edit", "export", "list")


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        """Typer would show a flag as `--faces <bool>`, as if it took a value."""
        parameters = super().get_params(ctx)
        for parameter in parameters:
            if isinstance(parameter, TyperOption) and parameter.is_flag:
                parameter.metavar = ""
        return parameters


class _Group(TyperGroup, _Command):
    pass


app = typer.Typer(
    cls=_Group,
    help="Counterfactual fairness benchmarks and audits for image classifiers.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name in COMMANDS:
    app.command(_name, cls=_Command)(import_module(f"cuvbench.cli.{_name}").command)


def main() -> None:
    """Exit with 0 when done, 1 when an audit's limit was not met, 2 on bad input, and 3 on anything else."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # beside a busy program, threads that spin double the time
    cast(TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # a pipe on Windows cannot take ▲ or − otherwise
    warnings.filterwarnings("ignore", ".* decompression bomb")  # Pillow warns of sizes that our own limit allows
    try:
        if sys.argv[1:2] in (["audit"], ["repair"]):
            retire_before_parsing(sys.argv[1], sys.argv[2:])
        app()
    except (InputError, TrainingError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except MemoryError:
        print("The memory ran out. Use fewer rows or columns, or a machine with more memory.", file=sys.stderr)
        sys.exit(3)
    except OSError as error:
        print(error, file=sys.stderr)
        sys.exit(3)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(3)
