"""What a run keeps: a second pass must be at least as good as what it set out to improve."""

from pathlib import Path
from typing import NamedTuple

from fairseq_delib.checkpoints import read_state
from fairseq_delib.folder import KEPT, OWN, POLISHED
from fairseq_delib.training.plan import Plan


class Outcome(NamedTuple):
    checkpoint: Path
    drafts: str  # for the manifest
    message: str


def judge(plan: Plan, insists: bool) -> Outcome:
    """`insists` keeps two passes even if one was better."""
    first, last = (plan.stages()[index].best for index in (0, -1))
    metric, heading = plan.measure.metric, f"Validation {plan.measure.title}"
    score = _score(last, metric)
    found = f"{heading} on {plan.text.valid_pairs:,} pairs: {score:.2f}"

    if plan.polishes:
        untouched = _score(last, f"first_{metric}")
        found += f" polished, and {untouched:.2f} for the drafts as they are."
        if score >= untouched:
            return Outcome(last, POLISHED, found)
        return Outcome(last, KEPT, f"{found}\nPolishing lost, so translate will keep the drafts.")

    if first == last:
        return Outcome(last, OWN, f"{found}.")
    parent = _score(first, metric)
    found += f" with two passes, and {parent:.2f} after the one-pass stage."
    if score >= parent:
        return Outcome(last, OWN, f"{found}\nSome of any gain comes from the longer training.")
    if insists:
        return Outcome(last, OWN, f"{found}\nThe second pass lost, but --passes 2 keeps it.")
    advice = "To have two passes all the same, run this again with --passes 2."
    return Outcome(first, OWN, f"{found}\nThe second pass lost, so the model has one. {advice}")


def _score(checkpoint: Path, key: str) -> float:
    return float(read_state(checkpoint)["task_state"]["scores"][key])
