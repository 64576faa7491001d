"""What a comparison needs, whether it starts from text files or from a data-bin."""

import argparse
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from fairseq_delib.training.plan import Plan, choose_workers
from fairseq_delib.training.work import Work


class Setup(ABC):
    plan: Plan  # that of `fairseq-delib train`, whose two stages every rival's flags come from
    inputs: dict[str, Any]  # that a run must keep
    references: list[str]
    parent: Path | None = None  # the user's own

    def __init__(self, args: argparse.Namespace, work: Work) -> None:
        self.args, self.work = args, work
        gpu = torch.cuda.is_available() and "--cpu" not in args.fairseq_flags
        self.plan_options: dict[str, Any] = {
            "work": work.folder,
            "parent": None,
            "passes": 2,
            "gpu": gpu,
            "workers": args.workers or choose_workers(gpu),
            "user_flags": args.fairseq_flags,
            "seconds": args.max_minutes and 60 * args.max_minutes,
        }

    @abstractmethod
    def prepare(self) -> None:
        """Binarise what is missing, with empty drafts, and fit the plan to the text."""

    @abstractmethod
    def decode(
        self, checkpoints: Sequence[Path], empty_drafts: bool = False, **search: float
    ) -> tuple[list[str], float]:
        """The outputs for the test set, and the seconds that they took."""
