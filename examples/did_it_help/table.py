"""The comparison as a Markdown table."""

from collections.abc import Sequence
from statistics import mean

from rivals import System

from fairseq_delib.evaluation import FEWEST_LINES
from fairseq_delib.evaluation.metric import Metric
from fairseq_delib.evaluation.results import SCORE_TITLES
from fairseq_delib.evaluation.significance import Estimate, paired_bootstrap

Systems = dict[str, System]  # of one seed


def table(trials: Sequence[Systems], references: list[str], metric: Metric) -> str:
    """A resample draws sentences, each with its outputs under all the seeds."""
    names = list(trials[0])
    statistics = [
        metric.statistics([trial[name].lines for name in names], [references]) for trial in trials
    ]
    estimates = paired_bootstrap(metric, sum(statistics[1:], statistics[0]))
    key = "bleu" if "bleu" in estimates[0] else "rougeL.f1"
    rows = []
    for index, name in enumerate(names):
        systems, estimate = [trial[name] for trial in trials], estimates[index][key]
        row = {"System": systems[0].title, SCORE_TITLES[key]: f"{estimate.score:.2f}"}
        if len(trials) > 1:
            scores = (metric.scores(seed[index].sum(axis=0))[key] for seed in statistics)
            row["By seed"] = ", ".join(f"{score:.2f}" for score in scores)
        row |= _against_control(estimate)
        row["Unlike the parent's"] = _changed(trials, name, "parent")
        row["Training, min"] = f"{mean(each.training_seconds for each in systems) / 60:.1f}"
        row["Decoding, s"] = f"{mean(each.decoding_seconds for each in systems):.1f}"
        rows.append(row)

    lines = [f"| {' | '.join(cells)} |" for cells in (rows[0], *(row.values() for row in rows))]
    lines.insert(1, "|---" * len(rows[0]) + "|")
    found = {name: each[key] for name, each in zip(names, estimates, strict=True)}
    verdict = _verdict(found["two-pass"], len(references))
    if found["parent"].score > found["control"].score:
        gain = found["two-pass"].score - found["parent"].score
        verdict += (
            f"\nBut more training harmed the control. Over the parent, two passes have {gain:+.2f}."
        )
    changed = f"The second pass changed {_changed(trials, 'two-pass', 'drafts')} of its drafts."
    return "\n".join([*lines, "", verdict, changed, ""])


def _against_control(estimate: Estimate) -> dict[str, str]:
    cells = ["", "", ""]
    if gain := estimate.difference:
        low, high = gain.interval
        cells = [f"{gain.value:+.2f}", f"{low:+.2f} to {high:+.2f}", f"{gain.p_value:.3f}"]
    return dict(zip(["Over the control", "95% interval", "p"], cells, strict=True))


def _changed(trials: Sequence[Systems], name: str, other: str) -> str:
    pairs = (zip(trial[name].lines, trial[other].lines, strict=True) for trial in trials)
    return f"{mean(one != two for each in pairs for one, two in each):.0%}"


def _verdict(estimate: Estimate, sentences: int) -> str:
    assert estimate.difference
    low, high = estimate.difference.interval
    if sentences < FEWEST_LINES:
        return "The test set is too small to judge the second pass."
    outcome = "helped" if low > 0 else "lost" if high < 0 else "made no clear difference"
    return f"Against the control, the second pass {outcome}."
