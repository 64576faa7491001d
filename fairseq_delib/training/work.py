"""`OUT/work`: what a run was asked for and has finished, so that running it again continues it."""

import errno
import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from fairseq_delib import folder as layout
from fairseq_delib.errors import InputError, require
from fairseq_delib.text.corpus import Example
from fairseq_delib.text.files import write_text
from fairseq_delib.training.commands import say
from fairseq_delib.training.plan import DATA, STAGES, TEXT

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Work:
    def __init__(self, out: Path) -> None:
        self.out, self.folder = out, out / "work"
        self._record = self.folder / "run.json"

    def get(self, step: str, default: Any = None) -> Any:
        """What `finish` saved for this step."""
        return self._steps().get(step, default)

    def finish(self, step: str, result: Any) -> None:
        self._save({**self._steps(), step: result})

    def has_checkpoints(self, stage: str = "*") -> bool:
        return any(self.folder.glob(f"{stage}/checkpoint*.pt"))

    @contextmanager
    def claimed(self, inputs: dict[str, Any], passes: int) -> Iterator[None]:
        """Hold the folder for a run of these `inputs`, unless it has a model of other ones."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.folder / "lock", blocking=False):
                if self.has_checkpoints():
                    self._require_same(inputs, passes)
                else:
                    self._start(inputs)
                yield
        except filelock.Timeout:
            raise InputError(f"another run is training in {self.out}") from None
        except KeyboardInterrupt:
            say("Interrupted. Run the same command to continue.")
            raise
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            raise InputError(
                f"cannot write in {self.out}: {error.strerror}: make room, and run it again"
            ) from None

    def _require_same(self, inputs: dict[str, Any], passes: int) -> None:
        saved = self.get("inputs", {})
        changed = [
            f"{name} (it was {_shown(saved.get(name))})" if name.startswith("-") else name
            for name in saved | inputs
            if saved.get(name) != inputs.get(name)
        ]
        if passes == 1 and self.has_checkpoints(STAGES[1]):
            changed.append("--passes (it was 2)")
        require(
            not changed,
            f"{self.out} holds a run that differs in {' and '.join(changed)}: "
            "choose another --out, or repeat that run's command to continue it",
        )

    def _start(self, inputs: dict[str, Any]) -> None:
        logs = [self.folder / f"{name}.log" for name in ("preprocess", *STAGES)]
        folders = [self.folder / name for name in (TEXT, DATA, *STAGES)]
        # Without a record, whatever is in the way is not ours.
        in_the_way = [self.out / name for name in (*layout.FILES, *layout.PACKED_CODES)]
        for path in in_the_way + ([] if self._record.exists() else logs + folders):
            require(not path.exists(), f"{path} exists: choose another --out")
        if self.get("inputs") != inputs:
            self._save({})
            for path in logs:
                path.unlink(missing_ok=True)
            for path in filter(Path.exists, folders):
                shutil.rmtree(path)
            self.finish("inputs", inputs)

    def _steps(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._record.read_bytes())) if self._record.exists() else {}
        except (ValueError, TypeError):
            raise InputError(f"{self._record} is damaged: choose another --out") from None

    def _save(self, steps: dict[str, Any]) -> None:
        write_text(self._record, json.dumps(steps, indent=2) + "\n")


def digest(pairs: list[Example]) -> str:
    whole = hashlib.sha256()
    for texts in pairs:
        whole.update(("\t".join(texts) + "\n").encode())
    return whole.hexdigest()


def _shown(value: str | None) -> str:
    return "not given" if value is None else value or "given"
