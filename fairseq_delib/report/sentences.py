"""Each sentence's texts, edits and scores, as the page's script reads them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fairseq_delib.evaluation.metric import Lines
from fairseq_delib.report.edits import compare
from fairseq_delib.report.scores import Scoring
from fairseq_delib.report.systems import Systems

DIGITS = 2  # A smaller gain than this shows is no gain.


@dataclass(frozen=True)
class Sentence:
    line: int  # from 1
    source: str
    draft: list[str] | None  # in runs, as in `Edits`; None if one pass ran
    final: list[str]
    references: list[str]
    edits: int
    score: float  # of the final text
    gain: float  # over the draft
    outcome: str  # "improved", "worse", "level" (changed, with the same score) or "unchanged"


def describe(
    sources: Lines, systems: Systems, references: Sequence[Lines], scoring: Scoring
) -> list[Sentence]:
    def sentence(index: int) -> Sentence:
        draft, final = (systems.draft or systems.final).lines[index], systems.final.lines[index]
        edits = compare(draft, final)
        scores = scoring.of_sentence(index, [draft, final] if edits.words else [final])
        gain = round(scores[-1] - scores[0], DIGITS)
        return Sentence(
            line=index + 1,
            source=sources[index],
            draft=edits.draft if systems.draft else None,
            final=edits.final,
            references=[lines[index] for lines in references],
            edits=edits.words,
            score=round(scores[-1], DIGITS),
            gain=gain,
            outcome=_outcome(gain) if edits.words else "unchanged",
        )

    return [sentence(index) for index in range(len(sources))]


def tally(sentences: Sequence[Sentence]) -> Counter[str]:
    counts = Counter(sentence.outcome for sentence in sentences)
    counts["changed"] = len(sentences) - counts["unchanged"]
    return counts


def _outcome(gain: float) -> str:
    return "improved" if gain > 0 else "worse" if gain < 0 else "level"
