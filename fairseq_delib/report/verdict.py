"""Whether the second pass helped, in words that claim no more than the intervals do."""

from dataclasses import dataclass

from fairseq_delib.evaluation import FEWEST_LINES
from fairseq_delib.evaluation.significance import Difference
from fairseq_delib.report.scores import Row

HEADLINES = {
    "better": "The second pass helps",
    "unclear": "The second pass makes no clear difference",
    "worse": "The second pass hurts",
    "unknown": "There are too few sentences to judge the second pass",
}


@dataclass(frozen=True)
class Verdict:
    outcome: str  # a key of HEADLINES, from the comparison at equal beams
    beam_explains_gain: bool  # The final text beats the draft, but not one pass at its own beam.

    @property
    def headline(self) -> str:
        return HEADLINES[self.outcome]


def judge(row: Row, sentences: int) -> Verdict:
    if sentences < FEWEST_LINES:
        return Verdict("unknown", beam_explains_gain=False)
    over_draft = row.final_minus["draft"]
    outcome = _outcome(row.final_minus.get("alone", over_draft))
    return Verdict(outcome, _outcome(over_draft) == "better" and outcome != "better")


def _outcome(difference: Difference) -> str:
    low, high = difference.interval
    return "better" if low > 0 else "worse" if high < 0 else "unclear"
