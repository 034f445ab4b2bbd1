"""What each job asks of a Slurm cluster: the `[slurm]` table of a spec."""

import math
import re
from typing import Any

from pydantic import Field, NonNegativeInt, field_validator

from cuvbench.core.errors import unknown
from cuvbench.core.options import Options

_OURS = {"array", "dependency", "output", "error", "signal", "time"}


class Slurm(Options):
    partition: str | None = None
    account: str | None = None
    gpus: NonNegativeInt | str = 0
    """For each job, as `sbatch --gpus-per-node` takes it: `1`, or `"a100:1"`."""
    memory: str = "8G"
    time: int = Field(240, ge=5)
    """In minutes, or as Slurm writes it: `"4:00:00"`, `"1-12"`."""
    setup: list[str] = Field(default_factory=list)
    """Shell lines that run before each job, such as `module load cuda`."""
    parameters: dict[str, str | int | bool] = Field(default_factory=dict)
    """Further `sbatch` options by their long names, such as `qos` or `constraint`."""

    @field_validator("memory", mode="before")
    @classmethod
    def _with_unit(cls, memory: Any) -> str:
        if not (found := re.fullmatch(r"(\d+) ?([MGT])B?", str(memory).upper())):
            raise ValueError('give a whole number and a unit, as in "16G"')
        return "".join(found.groups())

    @field_validator("time", mode="before")
    @classmethod
    def _in_minutes(cls, time: Any) -> Any:
        if isinstance(time, int):
            return time
        if not (found := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(time))):
            raise ValueError('give minutes, or a time such as "4:00:00" or "1-12"')
        days, parts = found[1], [int(part) for part in found[2].split(":")]
        hours, minutes, seconds = [*(parts if days or len(parts) == 3 else [0, *parts]), 0, 0][:3]
        return (int(days or 0) * 24 + hours) * 60 + minutes + math.ceil(seconds / 60)

    @field_validator("parameters")
    @classmethod
    def _not_ours(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        if taken := sorted(_OURS & parameters.keys()):
            raise ValueError(f"cuvbench sets '{taken[0]}' itself")
        return parameters

    def device(self, asked: str) -> str:
        """The nodes' device, which the machine that submits need not have."""
        if asked not in (choices := ("auto", "cpu", "cuda")):
            raise unknown("device", asked, choices)
        return "cuda" if asked == "cuda" or (asked == "auto" and self._names_gpus()) else "cpu"

    def sbatch_options(self, device: str) -> dict[str, Any]:
        """These options in submitit's words."""
        options: dict[str, Any] = {"partition": self.partition, "account": self.account, "mem": self.memory}
        if device == "cuda" and (self.gpus or not self._names_gpus()):
            options["gpus_per_node"] = self.gpus or 1
        further = {name.replace("-", "_"): value for name, value in self.parameters.items() if value is not False}
        if further.keys() & {"mem_per_cpu", "mem_per_gpu"}:  # Slurm takes only one of the three
            del options["mem"]
        requeue = {} if "no_requeue" in further else {"requeue": True}
        return options | {"time": self.time, "setup": self.setup, "additional_parameters": requeue | further}

    def _names_gpus(self) -> bool:
        return bool(self.gpus) or any(
            f"{name}={value}".startswith(("gpus", "gres=gpu")) for name, value in self.parameters.items()
        )
