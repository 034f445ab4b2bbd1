"""The code behind a step: the modules of ours and of a user's that it imports, found without importing them."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from importlib.util import find_spec, resolve_name
from pathlib import Path

_LIBRARIES = [
    Path(folder).resolve()
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
]


@dataclass(frozen=True)
class Module:
    file: Path | None
    folders: tuple[str, ...] = ()
    """Where a package's submodules are."""


class Sources:
    """Reads each module once, so that the text that is hashed is the text that workers are given to run."""

    def __init__(self) -> None:
        self._own = {"cuvbench"}
        self._modules: dict[str, Module | None] = {}
        self._texts: dict[str, bytes] = {}
        self._digests: dict[frozenset[str], str] = {}

    def adopt(self, name: str) -> None:
        """Count a module's package as a user's own code, even if it is installed like a library."""
        if (top := name.partition(".")[0]) not in self._own:
            self._own.add(top)
            self._modules.pop(top, None)

    def digest(self, roots: frozenset[str]) -> str:
        """Hash `roots` and all that they import, leaving out libraries, comments and docstrings."""
        if roots not in self._digests:
            found: dict[str, str] = {}
            waiting = list(roots)
            while waiting:
                name = waiting.pop()
                if name not in found and not f"{name}.".startswith(f"{__package__}.") and self._find(name):
                    found[name], imports = _read(self._text(name))
                    waiting += self._imported(name, imports)
            self._digests[roots] = sha256(repr(sorted(found.items())).encode()).hexdigest()
        return self._digests[roots]

    def pinned(self) -> dict[str, tuple[str | None, tuple[str, ...], bytes]]:
        """The file, submodule folders and text of every Python module that was hashed."""
        return {
            name: (str(module.file) if module.file else None, module.folders, text)
            for name, text in self._texts.items()
            if (module := self._modules[name]) and (not module.file or module.file.suffix == ".py")
        }

    def _imported(self, name: str, imports: Iterable[tuple[str, str]]) -> Iterator[str]:
        parent = name.rpartition(".")[0]
        if parent and not name.startswith("cuvbench."):  # our own packages only list names
            yield parent
        module = self._find(name)
        for source, member in imports:
            with suppress(ImportError):
                source = resolve_name(source, name if module and module.folders else parent)
                yield f"{source}.{member}" if member and self._find(f"{source}.{member}") else source

    def _text(self, name: str) -> bytes:
        if name not in self._texts:
            module = self._find(name)
            self._texts[name] = module.file.read_bytes() if module and module.file else b""
        return self._texts[name]

    def _find(self, name: str) -> Module | None:
        if name not in self._modules or (name.partition(".")[0] in self._own and not self._modules[name]):
            self._modules[name] = self._locate(name)
        return self._modules[name]

    def _locate(self, name: str) -> Module | None:
        parent, _, last = name.rpartition(".")
        package = self._find(parent) if parent else None
        if name == "__main__" or (parent and not package):
            return None
        if loaded := sys.modules.get(name):
            file, folders = vars(loaded).get("__file__"), vars(loaded).get("__path__", ())
        elif package:
            return next(filter(None, (_module_at(Path(folder, last)) for folder in package.folders)), None)
        elif spec := find_spec(name):
            file, folders = spec.origin if spec.has_location else None, spec.submodule_search_locations or ()
        else:
            return None
        module = Module(Path(file).absolute() if file and Path(file).is_file() else None, tuple(folders))
        places = [module.file] if module.file else [Path(folder) for folder in module.folders]
        installed = all(any(place.resolve().is_relative_to(root) for root in _LIBRARIES) for place in places)
        return module if places and (package or name in self._own or not installed) else None


def _module_at(stem: Path) -> Module | None:
    if (file := stem / "__init__.py").is_file():
        return Module(file, (str(stem),))
    if (file := stem.with_suffix(".py")).is_file():
        return Module(file)
    return Module(None, (str(stem),)) if stem.is_dir() else None


@lru_cache(maxsize=1024)
def _read(text: bytes) -> tuple[str, list[tuple[str, str]]]:
    """Return a hash of what a module does, and each `from source import member` in it."""
    reader = _Reader()
    with suppress(SyntaxError, ValueError):  # a compiled or broken module is hashed as it is
        text = ast.dump(reader.generic_visit(ast.parse(text))).encode()
    return sha256(text).hexdigest(), reader.imports


class _Reader(ast.NodeTransformer):
    """Drops what never runs, and collects the imports."""

    def __init__(self) -> None:
        self.imports: list[tuple[str, str]] = []

    def visit(self, node: ast.AST) -> ast.AST | None:
        match node:
            case ast.Expr(value=ast.Constant()):
                return None
            case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                node.body = []
            case ast.Import():
                self.imports += [(alias.name, "") for alias in node.names]
            case ast.ImportFrom():
                self.imports += [("." * node.level + (node.module or ""), alias.name) for alias in node.names]
            case ast.expr():
                return node
        return self.generic_visit(node)
