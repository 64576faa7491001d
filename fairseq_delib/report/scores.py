"""The systems' scores: on the test set, on each sentence, and on groups of sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairseq_delib.evaluation.metric import Array, Lines, Metric
from fairseq_delib.evaluation.results import SCORE_TITLES
from fairseq_delib.evaluation.significance import Difference, Estimate, paired_bootstrap
from fairseq_delib.report.systems import System

# The one score that stands for each metric in the verdict, the gains and the plots.
MAIN_SCORES = {"bleu": "bleu", "chrf": "chrf", "rouge": "rougeL.f1"}
MOST_GROUPS, FEWEST_IN_GROUP = 6, 20


@dataclass(frozen=True)
class Row:
    """One score of every system. The keys are the systems' roles."""

    title: str
    estimates: dict[str, Estimate]
    final_minus: dict[str, Difference]


@dataclass(frozen=True)
class Group:
    """The sentences whose value, such as their length, is from `low` to `high`."""

    low: float
    high: float
    size: int
    scores: dict[str, float]  # by role


class Scoring:
    """One metric's view of the systems."""

    def __init__(
        self, name: str, metric: Metric, systems: Sequence[System], references: Sequence[Lines]
    ) -> None:
        self._metric, self._references, self._main = metric, references, MAIN_SCORES[name]
        self.title = SCORE_TITLES[self._main]
        self.signature = metric.signature(len(references))
        statistics = metric.statistics([system.lines for system in systems], references)
        self._statistics = dict(zip((system.role for system in systems), statistics, strict=True))

    def rows(self, resamples: int, seed: int) -> list[Row]:
        """The same seed draws the same sentences for every pair, as `score` would."""
        final = self._statistics["final"]
        others = {role: each for role, each in self._statistics.items() if role != "final"}
        pairs = {
            role: paired_bootstrap(self._metric, np.stack([each, final]), resamples, seed)
            for role, each in (others or {"final": final}).items()
        }
        return [_row(name, pairs) for name in self._metric.scores(final[0]) if name in SCORE_TITLES]

    def of_sentence(self, index: int, hypotheses: Lines) -> list[float]:
        references = [lines[index] for lines in self._references]
        return [each[self._main] for each in self._metric.sentence_scores(hypotheses, references)]

    def by(self, values: Array) -> list[Group]:
        """Groups of about equal size, in order of the sentences' `values`. NaN leaves one out."""
        known = values[~np.isnan(values)]
        count = min(MOST_GROUPS, len(known) // FEWEST_IN_GROUP)
        if not count:
            return []
        # The edges are values, not places, so that equal values share a group.
        tops = np.unique(np.quantile(known, np.arange(1, count + 1) / count, method="lower"))
        places = np.searchsorted(tops, values)  # NaN sorts after them all.
        return [self._group(values, places == place) for place in range(len(tops))]

    def _group(self, values: Array, members: NDArray[np.bool_]) -> Group:
        scores = {
            role: self._metric.scores(statistics[members].sum(axis=0))[self._main]
            for role, statistics in self._statistics.items()
        }
        return Group(values[members].min(), values[members].max(), int(members.sum()), scores)


def _row(name: str, pairs: Mapping[str, list[dict[str, Estimate]]]) -> Row:
    row = Row(SCORE_TITLES[name], {}, {})
    for role, (other, final) in pairs.items():
        row.estimates.update({role: other[name], "final": final[name]})
        if role != "final" and (difference := final[name].difference):
            row.final_minus[role] = difference
    return row
