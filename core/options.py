"""The base of everything that a spec can configure."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from cuvbench.core.errors import InputError, unknown


class Options(BaseModel):
    """Typed options, declared as class attributes. Attributes that start with `_` are free for state."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], *, owner: str) -> Self:
        """Build from what a user wrote. `owner` names the place in a message, as in `[options.pair]`."""
        for key in values:
            if key not in cls.model_fields:
                raise InputError(f"In {owner}: {unknown('key', key, cls.model_fields)}")
        try:
            return cls(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ")
            if not problem["loc"]:
                raise InputError(f"In {owner}: {reason}") from None
            key = str(problem["loc"][0])
            given = f" = {values[key]!r}" if key in values else ""
            raise InputError(f"In {owner}: {key}{given}: {reason.rstrip('.')}.") from None


def assignments(given: Mapping[str, Any] | str | Iterable[str], option: str) -> Mapping[str, Any]:
    """One or more `NAME=VALUE` as a dictionary, unless they are one already."""
    if isinstance(given, Mapping):
        return given
    values: dict[str, str] = {}
    for text in [given] if isinstance(given, str) else given:
        name, sign, value = (part.strip() for part in text.partition("="))
        if not (name and sign and value):
            raise InputError(f"{option} takes NAME=VALUE, not '{text}'.")
        if name in values:
            raise InputError(f"{option} sets '{name}' twice.")
        values[name] = value
    return values
