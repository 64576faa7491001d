"""Validation decodes as `translate` does. These keep it to a small share of the run."""

import math
from dataclasses import dataclass
from pathlib import Path

import regex

from fairseq_delib.checkpoints import read_state
from fairseq_delib.evaluation.words import is_unsegmented
from fairseq_delib.text.corpus import Pair

# Validating a target piece takes about as long as training one pass on this many, by stage.
COSTS = (2.0, 5.0)
SHARE = 0.05  # of a stage's time, for the validations before its last
LAST_SHARE = 0.1  # of the run's time, for the last validation of each stage
FEWEST_SAMPLED_PIECES = 20_000  # A smaller sample would choose the checkpoint by chance.
BYTES_A_PIECE = 4
SAMPLE_LINES = 200


def affordable(valid: list[Pair], training_pieces: float) -> list[Pair]:
    """All pairs, or evenly spaced ones if the whole run trains on only `training_pieces`."""
    pieces = sum(len(target.encode()) for _, target in valid) / BYTES_A_PIECE
    allowed = max(LAST_SHARE * training_pieces / sum(COSTS), FEWEST_SAMPLED_PIECES)
    count = len(valid) if pieces <= allowed else math.ceil(len(valid) * allowed / pieces)
    return [valid[index * len(valid) // count] for index in range(count)]


def fewest_updates_between(valid_pieces: int, update_pieces: int) -> int:
    return math.ceil(COSTS[0] * valid_pieces / SHARE / update_pieces)


@dataclass(frozen=True)
class Measure:
    """The score that chooses the best checkpoint."""

    metric: str = "bleu"
    tokeniser: str = "13a"

    @staticmethod
    def of(valid: list[Pair], summarizes: bool) -> "Measure":
        if summarizes:
            return Measure("rouge")
        sample = " ".join(target for _, target in valid[:SAMPLE_LINES])
        if not is_unsegmented(sample):
            return Measure()
        is_chinese = len(regex.findall(r"\p{Han}", sample)) > len(sample) / 2
        return Measure(tokeniser="zh" if is_chinese else "char")

    def flags(self, choosing: bool) -> list[str]:
        flags = [f"--eval-{self.metric}"]
        if self != Measure(self.metric):
            flags += ["--eval-bleu-tokenize", self.tokeniser]
        if choosing:
            flags += ["--best-checkpoint-metric", self.metric, "--maximize-best-checkpoint-metric"]
        return flags

    def verdict(self, checkpoint: Path, pairs: int) -> str:
        scores = read_state(checkpoint)["task_state"]["scores"]
        title = "ROUGE-L F1" if self.metric == "rouge" else "BLEU"
        if self != Measure(self.metric):
            title += f" (--tokenize {self.tokeniser})"
        verdict = f"Validation {title} on {pairs:,} pairs: {scores[self.metric]:.2f}."
        if (draft := scores.get(f"first_{self.metric}")) is None:
            return verdict
        return (
            f"{verdict}\nThe draft scores {draft:.2f}, but with the narrower --draft-beam, so "
            "the difference is not the second pass's gain.\n"
            "To measure that, compare translate with translate --passes 1."
        )
