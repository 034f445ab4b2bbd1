"""What every forked worker would do for itself, done once in the process that they are forked from."""

from importlib import import_module
from importlib.abc import SourceLoader
from pathlib import Path

from tests.remembered_faces import remember_faces

_LIBRARIES = ["torch._dynamo", "torchvision", "pandas", "pyarrow.compute", "pydantic.main", "scipy.optimize", "pytest"]
_compile = SourceLoader.source_to_code
_FILES = Path(__file__).parents[1].glob("cuvbench/**/*.py", recurse_symlinks=True)
_COMPILED = {
    (source, str(file)): _compile(None, source, str(file)) for file in _FILES for source in [file.read_bytes()]
}


def _compiled(loader, source, path, *others, **options):
    """A worker is handed its sources as text, and so has no use of `__pycache__`."""
    return _COMPILED.get((source, path)) or _compile(loader, source, path, *others, **options)


for _name in _LIBRARIES:
    import_module(_name)
SourceLoader.source_to_code = _compiled
remember_faces()
