"""What the Python interface returns. Scores are a token's mean natural log-probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairseq_delib.search.alignment import Weights
from fairseq_delib.text import paragraphs
from fairseq_delib.text.codec import Segment


@dataclass(frozen=True)
class Candidate:
    output: str
    score: float | None


@dataclass(frozen=True)
class Deliberation:
    """One line's way through the passes."""

    source: str
    draft: str | None  # None if only one pass ran
    output: str
    score: float | None  # None for a blank line
    draft_score: float | None
    nbest: tuple[Candidate, ...] = ()  # if asked for: different texts, from `output` down

    @staticmethod
    def of(line: str, segments: Sequence["Decoded"], passes: int, nbest: int) -> "Deliberation":
        best = _candidates([segment.finals for segment in segments], nbest or 1)
        output, score, listed = best[0].output, best[0].score, tuple(best[:nbest])
        if passes == 1:
            return Deliberation(line, None, output, score, None, listed)
        (draft,) = _candidates([segment.drafts for segment in segments], 1)
        return Deliberation(line, draft.output, output, score, draft.score, listed)

    @staticmethod
    def polished(
        line: str, draft: str, segments: Sequence["Decoded"], nbest: int
    ) -> "Deliberation":
        """With a given `draft`, which is the output too if nothing was decoded."""
        best = [Candidate(draft, None)]
        if segments:
            best = _candidates([segment.finals for segment in segments], nbest or 1)
        return Deliberation(line, draft, best[0].output, best[0].score, None, tuple(best[:nbest]))


@dataclass(frozen=True)
class Attention:
    """Where the last pass looked. Words are subwords and end with </s>; each row sums to 1."""

    source: list[str]
    draft: list[str] | None
    output: list[str]
    over_source: NDArray[np.float32] | None  # (output, source), if the model attends to words
    over_draft: NDArray[np.float32] | None  # (output, draft)

    @staticmethod
    def of(
        segment: Segment, draft: list[str] | None, output: list[str], weights: Weights, row: int
    ) -> "Attention":
        """From one `row` of a batch's `weights`."""
        source = [*segment.pieces, output[-1]]

        def printable(pieces: list[str]) -> list[str]:
            return [piece.translate(str.maketrans(segment.hidden)) for piece in pieces]

        over_source, over_draft = (
            None if grid is None else grid[row, : len(output), : len(words or ())].numpy()
            for grid, words in zip(weights, (source, draft), strict=True)
        )
        return Attention(
            printable(source),
            draft and printable(draft),
            printable(output),
            over_source,
            over_draft,
        )


class Written(NamedTuple):
    """A hypothesis for a line, or for some of its segments."""

    texts: tuple[str, ...] = ()
    log_prob: float = 0.0
    tokens: int = 0
    merit: float = 0.0  # by which the search ranked it

    def then(self, other: "Written") -> "Written":
        return Written(*(mine + its for mine, its in zip(self, other, strict=True)))  # type: ignore[operator]


class Decoded(NamedTuple):
    """Each pass's hypotheses for one segment, best first."""

    drafts: list[Written]  # empty if only one pass ran
    finals: list[Written]


def _candidates(segments: Sequence[Sequence[Written]], count: int) -> list[Candidate]:
    """A line's `count` best different texts, from each of its segments' hypotheses."""
    best: dict[tuple[str, ...], Written] = {(): Written()}
    for hypotheses in segments:
        longer = [start.then(hypothesis) for start in best.values() for hypothesis in hypotheses]
        best = {}
        for each in sorted(longer, key=lambda each: -each.merit):
            if len(best) < count:  # Different subwords can spell the same text.
                best.setdefault(each.texts, each)
    return [
        Candidate(paragraphs.join(list(texts)), x.log_prob / x.tokens if x.tokens else None)
        for texts, x in best.items()
    ]
