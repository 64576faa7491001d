"""What a comparison needs, whether it starts from text files or from a data-bin."""

import argparse
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fairseq_delib.training.plan import Plan, choose_workers, uses_gpu
from fairseq_delib.training.presets import Preset
from fairseq_delib.training.work import Work


class Setup(ABC):
    plan: Plan  # that of `fairseq-delib train`, whose two stages every rival's flags come from
    inputs: dict[str, Any]  # that a run must keep
    references: list[str]
    parent: Path | None = None  # the user's own

    def __init__(self, args: argparse.Namespace, work: Work) -> None:
        self.args, self.work = args, work
        self.gpu = uses_gpu(args.fairseq_flags)

    def plan_options(self, preset: Preset) -> dict[str, Any]:
        return {
            "preset": preset,
            "work": self.work.folder,
            "parent": None,
            "passes": 2,
            "gpu": self.gpu,
            "workers": self.args.workers or choose_workers(self.gpu),
            "user_flags": self.args.fairseq_flags,
            "seconds": self.args.max_minutes and 60 * self.args.max_minutes,
        }

    @abstractmethod
    def prepare(self) -> None:
        """Binarise what is missing, with empty drafts, and fit the plan to the text."""

    @abstractmethod
    def decode(
        self, checkpoints: Sequence[Path], empty_drafts: bool = False, **search: float
    ) -> tuple[list[str], float]:
        """The outputs for the test set, and the seconds that they took."""
