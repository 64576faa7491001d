"""What a run keeps: a second pass must be at least as good as what it set out to improve."""

from pathlib import Path
from typing import NamedTuple

from fairseq_delib.checkpoints import read_state
from fairseq_delib.training.plan import Plan


class Outcome(NamedTuple):
    checkpoint: Path
    message: str
    keeps_drafts: bool = False


def judge(plan: Plan, insists: bool) -> Outcome:
    """`insists` keeps two passes even if one was better."""
    first, last = (plan.stages()[index].best for index in (0, -1))
    metric, heading = plan.measure.metric, f"Validation {plan.measure.title}"
    scores = _scores(last)
    score = scores[metric]
    found = f"{heading} on {plan.text.valid_pairs:,} pairs: {score:.2f}"

    if plan.polishes:
        untouched = scores[f"first_{metric}"]
        found += f" polished, and {untouched:.2f} for the drafts as they are."
        if score >= untouched:
            return Outcome(last, found)
        found += "\nPolishing lost, so translate will keep the drafts."
        return Outcome(last, found, keeps_drafts=True)

    if first == last:
        return Outcome(last, f"{found}.")
    parent = _scores(first)[metric]
    found += f" with two passes, and {parent:.2f} after the one-pass stage."
    if score >= parent:
        return Outcome(last, f"{found}\nSome of any gain comes from the longer training.")
    if insists:
        return Outcome(last, f"{found}\nThe second pass lost, but --passes 2 keeps it.")
    advice = "To have two passes all the same, run this again with --passes 2."
    return Outcome(first, f"{found}\nThe second pass lost, so the model has one. {advice}")


def _scores(checkpoint: Path) -> dict[str, float]:
    return read_state(checkpoint)["task_state"]["scores"]
