"""Names in a spec, and the classes that they stand for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Generic, TypeVar

from cuvbench.core.errors import InputError, unknown

T = TypeVar("T")


@dataclass(frozen=True)
class Registry(Generic[T]):
    """Built-in classes by name, and users' own as `my_module:MyClass`. Nothing is imported until it is asked for."""

    kind: str
    base: str
    built_in: Mapping[str, str]

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in)

    def __getitem__(self, name: str) -> type[T]:
        if name not in self.built_in and ":" not in name:
            raise unknown(self.kind, name, self.built_in)
        try:
            found = resolve_name(self.built_in.get(name, name))
        except (ImportError, AttributeError, ValueError, SyntaxError) as error:
            raise InputError(f"Cannot load the {self.kind} '{name}': {error}.") from error
        base = resolve_name(self.base)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"'{name}' is not a {self.kind}: it must be a subclass of cuvbench.{base.__name__}.")
        return found
