"""Run the named comparisons, or all, and end with a line each: `name ratio target`."""

import argparse
import pkgutil
import traceback
from importlib import import_module

import benchmarks


def main(arguments: list[str] | None = None) -> int:
    """Return 1 if a comparison fails or misses its target."""
    modules = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    known = {module.replace("_", "-"): module for module in modules if not module.startswith("_")}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    names = parser.parse_args(arguments).names or list(known)
    if strangers := [name for name in names if name not in known]:
        parser.error(f"Unknown comparison '{strangers[0]}'. Choose from: {', '.join(known)}.")

    lines, met = [], True
    for name in names:
        print(f"{name}:", flush=True)
        comparison = import_module(f"benchmarks.{known[name]}")
        if not hasattr(comparison, "measure"):
            print(f"  It has no ratio, and runs by itself: python -m {comparison.__name__}")
            continue
        try:
            ratio = comparison.measure()
        except Exception:  # the other comparisons may have taken minutes
            traceback.print_exc()
            shown, met = "failed", False
        else:
            shown = "skipped" if ratio is None else f"{ratio:.2f}"
            met &= ratio is None or ratio >= comparison.TARGET
        lines.append(f"{name} {shown} {comparison.TARGET:g}")
    print("", *lines, sep="\n")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
