"""Systems' scores, as a table for people and as records for scripts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fairseq_delib.evaluation import RESAMPLES, SEED
from fairseq_delib.evaluation.metric import Lines, Metric
from fairseq_delib.evaluation.rouge import KINDS
from fairseq_delib.evaluation.significance import Estimate, Interval, paired_bootstrap

_METRIC_TITLES = {"bleu": "BLEU", "chrf": "chrF", "rouge": "ROUGE"}
SCORE_TITLES = {"bleu": "BLEU", "chrf": "chrF"} | {
    f"{kind}.f1": f"{title} F1" for kind, title in KINDS.items()
}
_HEADINGS = ["metric", "file", "score", "precision", "recall", "95% interval"]
_HEADINGS += ["difference", "its 95% interval", "p"]
_TEXT_COLUMNS = 2
_LEGEND = "A difference from the first file is significant if its interval excludes 0."


@dataclass(frozen=True)
class Results:
    systems: list[dict[str, Estimate]]  # each by the name of the score
    signatures: dict[str, str]  # by the name of the metric


def evaluate(
    metrics: Mapping[str, Metric],
    systems: Sequence[Lines],
    references: Sequence[Lines],
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> Results:
    """Score the systems and, if there are several, compare each with the first."""
    results = Results([{} for _ in systems], {})
    for name, metric in metrics.items():
        results.signatures[name] = metric.signature(len(references))
        if len(systems) == 1:
            scores = metric.corpus_scores(systems[0], references)
            estimates = [{key: Estimate(score) for key, score in scores.items()}]
        else:
            statistics = metric.statistics(systems, references)
            estimates = paired_bootstrap(metric, statistics, resamples, seed)
            results.signatures[name] += f"|bs:{resamples}|seed:{seed}"
        for system, more in zip(results.systems, estimates, strict=True):
            system.update(more)
    return results


def as_records(results: Results, files: Sequence[str], digits: int) -> list[dict[str, Any]]:
    """One for each file. A name with a dot, such as rouge1.f1, becomes a nested key."""
    records = []
    for file, system in zip(files, results.systems, strict=True):
        record = {"file": file}
        for name, estimate in system.items():
            _put(record, name, round(estimate.score, digits))
        for name, estimate in system.items():
            if estimate.interval:
                _put(record, f"intervals.{name}", [round(x, digits) for x in estimate.interval])
            if difference := estimate.difference:
                fields = {
                    "value": round(difference.value, digits),
                    "interval": [round(x, digits) for x in difference.interval],
                    "p_value": difference.p_value,
                }
                _put(record, f"differences.{name}", fields)
        records.append({**record, "signatures": results.signatures})
    return records


def _put(record: dict[str, Any], path: str, value: object) -> None:
    *parents, key = path.split(".")
    for parent in parents:
        record = record.setdefault(parent, {})
    record[key] = value


def as_table(results: Results, files: Sequence[str], digits: int) -> str:
    """A row for each score of each file, and then the signatures."""
    rows = [
        [SCORE_TITLES[name], file, *_figures(system, name, digits)]
        for name in results.systems[0]
        if name in SCORE_TITLES
        for file, system in zip(files, results.systems, strict=True)
    ]
    columns = [
        _padded(column, left=index < _TEXT_COLUMNS)
        for index, column in enumerate(zip(_HEADINGS, *rows, strict=True))
        if any(column[1:])
    ]
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    if len(files) > 1:
        lines += ["", _LEGEND]
    signatures = [f"{_METRIC_TITLES[name]:5}  {text}" for name, text in results.signatures.items()]
    return "\n".join([*lines, "", *signatures])


def _figures(system: dict[str, Estimate], name: str, digits: int) -> list[str]:
    def span(interval: Interval | None, sign: str = "") -> str:
        return " to ".join(f"{end:{sign}.{digits}f}" for end in interval or ())

    kind, difference = name.removesuffix(".f1"), system[name].difference
    parts = (system.get(key) for key in (name, f"{kind}.precision", f"{kind}.recall"))
    cells = [f"{part.score:.{digits}f}" if part else "" for part in parts]
    cells.append(span(system[name].interval))
    if difference is None:
        return [*cells, "", "", ""]
    value = f"{difference.value:+.{digits}f}"
    return [*cells, value, span(difference.interval, "+"), f"{difference.p_value:.4f}"]


def _padded(column: Sequence[str], left: bool) -> list[str]:
    width = max(map(len, column))
    return [cell.ljust(width) if left else cell.rjust(width) for cell in column]
