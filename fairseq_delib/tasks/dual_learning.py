"""`--task dual_learning`: train a pair of models together, against frozen language models."""

import math
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import numpy as np
import torch
from fairseq.criterions import FairseqCriterion
from fairseq.data import Dictionary
from fairseq.models import BaseFairseqModel
from fairseq.tasks import FairseqTask, register_task

from fairseq_delib.criterions.dual import DualCriterion
from fairseq_delib.criterions.dual_monolingual import DualMonolingual
from fairseq_delib.criterions.one_pass import Result
from fairseq_delib.criterions.options import option
from fairseq_delib.errors import InputError, require
from fairseq_delib.models.config import flag
from fairseq_delib.models.dual import ARCH, OTHER_SIDE
from fairseq_delib.models.model import OnePassModel
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.tasks.dual_directions import build_directions
from fairseq_delib.tasks.dual_language_model import LanguageModel
from fairseq_delib.tasks.dual_text import MonolingualText

SIDES = ("source", "target")
OptionalPath = Optional[str]  # noqa: UP045 (fairseq cannot read `str | None`)


@dataclass
class DualLearningConfig(DeliberationConfig):
    source_lm: OptionalPath = option(None, "checkpoint of a language model of the source")
    target_lm: OptionalPath = option(None, "checkpoint of a language model of the target")
    source_monolingual: OptionalPath = option(None, "folder of binarised source-language text")
    target_monolingual: OptionalPath = option(None, "folder of binarised target-language text")
    monolingual_ratio: float = option(1.0, "monolingual tokens for each bilingual one in a batch")


@register_task("dual_learning", dataclass=DualLearningConfig)
class DualLearningTask(DeliberationTask):
    """Its dictionaries, language models, texts and length limits are each kept by side."""

    cfg: DualLearningConfig

    def __init__(self, cfg: DualLearningConfig, source: Dictionary, target: Dictionary) -> None:
        super().__init__(cfg, source, target)
        require(0 < cfg.monolingual_ratio < math.inf, "--monolingual-ratio must be above 0")
        self.dictionaries = {"source": source, "target": target}
        self.positions = {"source": cfg.max_source_positions, "target": cfg.max_target_positions}
        self.language_models: dict[str, LanguageModel] = {}
        self.texts: dict[str, MonolingualText] = {}

    @property
    def other_inputs(self) -> dict[str, list[Path]]:
        """The files besides the bilingual data that must not change when a run resumes."""
        inputs = {
            f"{side}_lm": [Path(getattr(self.cfg, f"{side}_lm"))] for side in self.language_models
        }
        for side in self.texts:
            name = f"{side}_monolingual"
            inputs[name] = sorted(Path(getattr(self.cfg, name)).glob("train.*"))
        return {f"the contents of {flag(name)}": paths for name, paths in inputs.items()}

    def max_positions(self) -> tuple[int, int]:
        """The longest sentences that both directions and the language models can read."""
        return self.positions["source"], self.positions["target"]

    def build_directions(self, args: Namespace) -> list[OnePassModel]:
        return build_directions(args, self.source_dictionary, self.target_dictionary)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> BaseFairseqModel:
        arch = getattr(cfg, "arch", None) or cfg._name
        require(arch == ARCH, f"--task dual_learning needs --arch {ARCH}, not {arch}")
        model = super().build_model(cfg, from_checkpoint)
        for side, positions in zip(SIDES, model.max_positions(), strict=True):
            self.positions[side] = min(self.positions[side], positions)
        return model

    def build_criterion(self, cfg: Any) -> FairseqCriterion:
        """Also opens the files that it needs, which a checkpoint thus loads without."""
        criterion = FairseqTask.build_criterion(self, cfg)
        require(
            isinstance(criterion, DualCriterion),
            "--task dual_learning trains with --criterion dual_supervised or dual_monolingual",
        )
        text_sides = [side for side in SIDES if getattr(self.cfg, f"{side}_monolingual")]
        require(
            bool(text_sides) == isinstance(criterion, DualMonolingual),
            "--criterion dual_monolingual, and no other, takes --source-monolingual, "
            "--target-monolingual or both",
        )
        # A text's translations are judged by the other language's model.
        for side in [OTHER_SIDE[side] for side in text_sides] or SIDES:
            with self._path_in(f"{side}_lm") as path:
                self.language_models[side] = LanguageModel.load(path, self.dictionaries[side])
            self.positions[side] = min(self.positions[side], self.language_models[side].positions)
        for side in text_sides:
            with self._path_in(f"{side}_monolingual") as path:
                self.texts[side] = MonolingualText(
                    path, self.dictionaries[side], self.positions[side]
                )
        return criterion

    def train_step(self, sample: dict[str, Any], *args: Any, **kwargs: Any) -> Result:
        """Monolingual text joins every bilingual batch, which keeps the pair from drifting."""
        # The trainer seeds torch from --seed and the update, so a resumed run draws the same text.
        # The batch's first pair sets apart the workers, and the batches of one update.
        rng = np.random.default_rng([torch.initial_seed(), int(sample["id"][0])])
        tokens = {
            "source": int(sample["net_input"]["src_lengths"].sum()),
            "target": sample["ntokens"],
        }
        monolingual = {
            side: text.draw(self.cfg.monolingual_ratio * tokens[side], rng).to(sample["target"])
            for side, text in self.texts.items()
        }
        return super().train_step({**sample, "monolingual": monolingual}, *args, **kwargs)

    def build_generator(self, models: Sequence[Any], args: Any, **stock_options: Any) -> Any:
        """--eval-bleu measures the forward direction."""
        forward_models = [pair.forward_model for pair in models]
        return super().build_generator(forward_models, args, **stock_options)

    @contextmanager
    def _path_in(self, name: str) -> Iterator[Path]:
        """The value of a flag, which any refusal inside the block then names."""
        path = getattr(self.cfg, name)
        require(path, f"this --criterion needs {flag(name)}")
        try:
            yield Path(path)
        except InputError as error:
            raise InputError(f"{flag(name)} {path}: {error}") from None
