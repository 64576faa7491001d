"""Validation decodes as `translate` does. These keep it to a small share of the run."""

import math
from dataclasses import dataclass

import regex

from fairseq_delib.evaluation.words import is_unsegmented
from fairseq_delib.text.corpus import Example

# Validating a target piece takes about as long as training one pass on this many, by stage.
COSTS = (2.0, 5.0)
SHARE = 0.05  # of a stage's time, for the validations before its last
LAST_SHARE = 0.1  # of the run's time, for the last validation of each stage
FEWEST_SAMPLED_PIECES = 20_000  # A smaller sample would choose the checkpoint by chance.
BYTES_A_PIECE = 4
SAMPLE_LINES = 200


def affordable(valid: list[Example], training_pieces: float) -> list[Example]:
    """All pairs, or evenly spaced ones if the whole run trains on only `training_pieces`."""
    pieces = sum(len(pair[1].encode()) for pair in valid) / BYTES_A_PIECE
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
    def of(valid: list[Example], summarizes: bool) -> "Measure":
        if summarizes:
            return Measure("rouge")
        sample = " ".join(pair[1] for pair in valid[:SAMPLE_LINES])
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

    @property
    def title(self) -> str:
        title = "ROUGE-L F1" if self.metric == "rouge" else "BLEU"
        return title if self == Measure(self.metric) else f"{title} (--tokenize {self.tokeniser})"
