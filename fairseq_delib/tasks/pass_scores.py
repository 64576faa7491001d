"""Each pass's BLEU and ROUGE, as counts that fairseq adds up over batches and workers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from fairseq import metrics

from fairseq_delib.evaluation.metric import Lines, Metric

# A metric's keys in the log, and the score that each one is.
LOGGED = {
    "bleu": {"bleu": "bleu"},
    "rouge": {"rouge": "rougeL.f1", "rouge1": "rouge1.f1", "rouge2": "rouge2.f1"},
}
PREFIXES = ("", "first_")  # of the last pass, and of the draft
SCORE_KEYS = [prefix + key for prefix in PREFIXES for keys in LOGGED.values() for key in keys]


@dataclass(frozen=True)
class PassScores:
    metrics: dict[str, Metric]  # by a name in LOGGED
    passes: int

    @property
    def keys(self) -> list[str]:
        prefixes = PREFIXES[: self.passes]
        return [prefix + key for prefix in prefixes for x in self.metrics for key in LOGGED[x]]

    def count(self, outputs: Sequence[Lines], references: Lines) -> dict[str, float]:
        """A batch's logging output, from each pass's text in order. `_` hides a key in the log."""
        counts: dict[str, float] = {}
        for name, metric in self.metrics.items():
            totals = metric.statistics(outputs[::-1], [references]).sum(axis=1).tolist()
            for prefix, row in zip(PREFIXES, totals, strict=False):
                counts |= {f"_{prefix}{name}_{index}": value for index, value in enumerate(row)}
        return counts

    def log(self, logging_outputs: list[dict[str, Any]]) -> None:
        for prefix, name in product(PREFIXES, self.metrics):
            counts = [key for key in logging_outputs[0] if key.startswith(f"_{prefix}{name}_")]
            for count in counts:
                metrics.log_scalar_sum(count, sum(float(log[count]) for log in logging_outputs))
            for key, score in LOGGED[name].items() if counts else ():
                metrics.log_derived(prefix + key, partial(self._score, name, score, counts))

    def _score(self, name: str, score: str, counts: list[str], meters: Any) -> float:
        totals = np.array([meters[count].sum for count in counts])
        return round(self.metrics[name].scores(totals)[score], 2)
