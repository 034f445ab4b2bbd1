"""One step as a Slurm job: what runs on the node, and the note that it leaves for whoever follows the run."""

import atexit
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from pydantic import BaseModel

from cuvbench.core.folders import replacing
from cuvbench.engine.messages import Advance, Finished, Order, Reply, Stopped
from cuvbench.engine.process import Code, Worker
from cuvbench.engine.store import StepResult, Store

_NOTE_SECONDS = 5


class Note(BaseModel):
    advance: Advance | None = None
    result: StepResult | None = None
    stopped: Stopped | None = None
    blocked: bool = False
    """Whether the job did nothing, for want of an input."""


@dataclass(frozen=True)
class JobFiles:
    """Where a run's jobs and their followers meet, on the shared disk."""

    store: Store

    @property
    def folder(self) -> Path:
        return self.store.root / "slurm"

    def job_id(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self.folder / f"{name}.job").read_text()
        return None

    def enter(self, name: str, job_id: str) -> None:
        self._write(f"{name}.job", job_id)

    def note(self, name: str) -> Note:
        with suppress(OSError, ValueError):
            return Note.model_validate_json((self.folder / f"{name}.json").read_bytes())
        return Note()

    def leave(self, name: str, note: Note) -> None:
        with suppress(OSError):  # on a full disk, which the follower sees for itself
            self._write(f"{name}.json", note.model_dump_json())

    def clear(self, name: str) -> None:
        for suffix in ("job", "json"):
            (self.folder / f"{name}.{suffix}").unlink(missing_ok=True)

    def log(self, job_id: str) -> Path:
        return self.folder / "jobs" / f"{job_id}_0_log.out"

    def discard_pickles(self, job_id: str) -> None:
        """submitit carries a job to its node, and its return value back, as pickles."""
        for path in self.folder.glob(f"jobs/{job_id}_*.pkl"):
            path.unlink(missing_ok=True)

    def _write(self, file: str, text: str) -> None:
        with replacing(self.folder / file) as draft:
            draft.write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class Job:
    """Runs its step in the same kind of worker as a local run does, and so gives the same result."""

    order: Order
    inputs: tuple[str, ...]
    code: Code

    def __call__(self) -> None:
        import submitit

        store, files = self.order.store, JobFiles(self.order.store)
        ready = all((stored := store.load(name)) and stored.status == "done" for name in self.inputs)
        note = self._perform(files) if ready else Note(blocked=True)
        files.leave(self.order.name, note)
        if not note.stopped:  # else Slurm may be about to run this job again
            atexit.register(files.discard_pickles, submitit.JobEnvironment().job_id)

    def checkpoint(self) -> Any:
        """Ask submitit to requeue this job when it is pre-empted or out of time. The step resumes by itself."""
        import submitit

        return submitit.helpers.DelayedSubmission(self)

    def _perform(self, files: JobFiles) -> Note:
        replies: SimpleQueue[tuple[Worker, Reply]] = SimpleQueue()
        worker, noted = Worker(self.code, replies), -float("inf")
        try:
            worker.give(self.order)
            while isinstance(reply := replies.get()[1], Advance):
                if time.monotonic() - noted > _NOTE_SECONDS:
                    files.leave(self.order.name, Note(advance=reply))
                    noted = time.monotonic()
        finally:
            worker.stop()
        if isinstance(reply, Finished):
            return Note(result=reply.result)
        time.sleep(2)  # pre-emption kills the worker first, and only then tells this process to requeue
        return Note(stopped=reply)
