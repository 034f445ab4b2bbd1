"""The code behind a step: cuvbench's own as a whole, and each module of a user's with all that it imports."""

import ast
import site
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from os.path import isfile
from pathlib import Path

from cuvbench.core.folders import checksum

RUN_BY_STEPS = ("bench", "classifiers", "core", "evaluation", "generators", "trajectories")
_LIBRARIES = [
    Path(path).resolve() for path in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
]


class Sources:
    """Reads each file once, so that the text that is hashed is the text that workers are given to run."""

    def __init__(self) -> None:
        self.texts: dict[str, tuple[str, bytes]] = {}
        """Each module's file and text."""
        self.installed: set[str] = set()
        """Packages that are a user's own code, though they are installed like libraries."""
        self._files: dict[str, str | None] = {}
        for package in RUN_BY_STEPS:
            folder = Path(str(import_module(f"cuvbench.{package}").__file__)).parent
            for path in sorted(folder.rglob("*.py")):
                name = ".".join(("cuvbench", package, *path.relative_to(folder).with_suffix("").parts))
                self.texts[name.removesuffix(".__init__")] = str(path), path.read_bytes()
        self._ours = sha256(b"".join(text for _, text in self.texts.values())).hexdigest()

    def digest(self, modules: Iterable[str]) -> tuple[str, list[str]]:
        """A hash of the code that these modules bring, and the names of the user's modules among it."""
        found: dict[str, str] = {}
        waiting = list(modules)
        while waiting:
            if (name := waiting.pop()) not in found and (spec := self._find(name)):
                if name not in self.texts and spec.has_location:
                    self.texts[name] = str(spec.origin), Path(str(spec.origin)).read_bytes()
                found[name], imports = _parse(self.texts[name][1] if spec.has_location else b"", spec.parent or "")
                waiting += [name.rpartition(".")[0], *imports]
        return sha256(repr((self._ours, sorted(found.items()))).encode()).hexdigest(), sorted(found)

    def file(self, path: str) -> str | None:
        """A hash of the file that an option names, if it names one."""
        if path not in self._files:
            named = Path(path).suffix and isfile(path)  # noqa: PTH113 (`is_file` raises on a name that is too long)
            self._files[path] = checksum(Path(path)) if named else None
        return self._files[path]

    def _find(self, name: str) -> ModuleSpec | None:
        """A module of a user's. Nothing is imported but the packages that hold it."""
        parent = name.rpartition(".")[0]
        with suppress(ImportError, ValueError):
            if parent:
                package = self._find(parent)
                return find_spec(name) if package and package.submodule_search_locations else None
            if name not in ("", "__main__", "cuvbench") and (spec := find_spec(name)):
                places = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
                return spec if name in self.installed or not all(map(is_library, places)) else None
        return None


@cache
def is_library(path: str) -> bool:
    return any(map(Path(path).resolve().is_relative_to, _LIBRARIES))


@lru_cache(maxsize=1024)
def _parse(text: bytes, package: str) -> tuple[str, list[str]]:
    """A hash of a module without its comments, and the names of all that it may import, inside functions too."""
    imports = []
    with suppress(SyntaxError, ValueError):  # a compiled or broken module is hashed as it is
        tree = ast.parse(text)
        text = ast.dump(tree).encode()
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                imports += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and (package or not node.level):
                source = resolve_name("." * node.level + (node.module or ""), package)
                imports += [source, *(f"{source}.{alias.name}" for alias in node.names)]
    return sha256(text).hexdigest(), imports
