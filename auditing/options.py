"""Options that are declared once, for a function and for its command. `--help` waits for what is imported here."""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, dataclass_transform

from pydantic import BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from cuvbench.core.errors import InputError, unknown

if TYPE_CHECKING:

    class Converted[Given, Kept]:
        """The type of an option that may be written in several ways, and is kept in one."""

        def __get__(self, group: object, owner: object) -> Kept: ...
        def __set__(self, group: object, given: Given | None) -> None: ...

else:
    type Converted[Given, Kept] = Kept


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class OptionGroup:
    """A dataclass that checks its values, and takes None for the default. Its docstring is a heading in `--help`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False)

    @classmethod
    def parse(cls, keywords: Mapping[str, Any]) -> Self:
        names = [own.name for own in fields(cls)]
        if strange := [name for name in keywords if name not in names]:
            raise unknown("keyword", strange[0], names)
        return cls(**keywords)

    def __post_init__(self) -> None:
        self.given: dict[str, Any] = {}
        """The options that are not at their default."""
        for own in fields(self):
            value = getattr(self, own.name)
            value = own.default if value is None or value is own.default else _checked(own.name, own.type, value)
            setattr(self, own.name, value)
            if value is not own.default and not (isinstance(value, str | int | tuple) and value == own.default):
                self.given[own.name] = value

    def check_needs(self) -> None:
        needs = {own.name: as_list(own.metadata["needs"]) for own in fields(self) if "needs" in own.metadata}
        if unmet := [name for name in self.given if name in needs and not self.given.keys() & needs[name]]:
            given, needed = flag(unmet[0]), " or ".join(map(flag, needs[unmet[0]]))
            raise InputError(f"{given} needs {needed}. Give that, or leave out {given}.")


def option(metavar: str, help: str, default: Any = None, **more: Any) -> Any:
    """With `needs`, it is refused unless the option of that name, or one of several, is given too."""
    return field(default=default, metadata={"metavar": metavar, "help": help, **more})


def repeated(metavar: str, help: str, **more: Any) -> Any:
    return option(metavar, f"{help} May be repeated.", (), repeated=True, **more)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def with_keywords_of[**P, R](spec: Callable[P, object]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Show editors, type checkers and `help` that a function's `**options` are the fields of a spec."""

    def decorate(function: Any) -> Any:
        parameters = signature(spec).parameters.values()
        function.__signature__ = Signature([own.replace(annotation=Parameter.empty) for own in parameters])
        return function

    return decorate


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def as_assignments(given: Any) -> list[str]:
    return [f"{name}={value}" for name, value in given.items()] if isinstance(given, Mapping) else as_list(given)


def _as_texts(given: Any) -> list[str]:
    texts = as_list(given)
    if not all(isinstance(text, str) and text for text in texts):
        raise ValueError("It takes the name of a column or a selection, as text. Put the values in the table")
    return texts


def _as_names(given: Any) -> list[str]:
    return [str(name).strip() for name in (given.split(",") if isinstance(given, str) else as_list(given))]


def _checked(name: str, kind: Any, value: Any) -> Any:
    try:
        return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "It should")
    except TypeError:
        reason = "It is of the wrong type"
    raise InputError(f"{flag(name)} cannot be {reprlib.repr(value)}. {reason.rstrip('.')}.")


Texts = Annotated[Converted[str | Sequence[str], tuple[str, ...]], BeforeValidator(_as_texts)]
Names = Annotated[Converted[str | Sequence[str | int], tuple[str, ...]], BeforeValidator(_as_names)]
Assignments = Annotated[
    Converted[str | Sequence[str] | Mapping[str, object], tuple[str, ...]], BeforeValidator(as_assignments)
]
