"""matplotlib's pictures, as data URIs. No text of the user's is drawn, so fonts never lack it."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from fairseq_delib.evaluation.metric import Array
from fairseq_delib.report.logs import Curve, Log, curve
from fairseq_delib.report.scores import Group
from fairseq_delib.report.systems import System

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {"draft": "#e69f00", "final": "#0072b2", "alone": "#777777"}
GROUP_COLOURS = ["#0072b2", "#d55e00", "#007a59", "#a8508a", "#555555", "#8a6d00"]
# The draft's square is hollow, because it often lies on the final text's dot.
_LINES: dict[str, dict[str, Any]] = {
    "draft": {"color": COLOURS["draft"], "marker": "s", "fillstyle": "none", "markersize": 7},
    "final": {"color": COLOURS["final"], "marker": "o"},
    "alone": {"color": COLOURS["alone"], "marker": "^", "linestyle": "--"},
    "training": {"color": COLOURS["alone"], "marker": ".", "markevery": [-1]},
}
_STYLE = {
    "figure.figsize": (5, 3.2),
    "figure.subplot.left": 0.13,
    "figure.subplot.right": 0.98,
    "figure.subplot.bottom": 0.2,
    "figure.subplot.top": 0.89,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#eeeeee",
    "legend.frameon": False,
    "legend.columnspacing": 1.0,
    "legend.handletextpad": 0.4,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # Text stays text, which is smaller and quicker than outlines.
    "svg.hashsalt": "report",  # Otherwise the ids are random.
}
_styled = style.context(["default", _STYLE])  # whatever the user's matplotlibrc says


@dataclass(frozen=True)
class Plot:
    picture: str
    description: str  # for a reader who cannot see it


@_styled
def by_group(groups: Sequence[Group], systems: Sequence[System], score: str, by: str) -> Plot:
    axes, described = _axes(by, score), []
    spans = ["–".join(dict.fromkeys(f"{x:.0f}" for x in (g.low, g.high))) for g in groups]
    for system in systems:
        values = [group.scores[system.role] for group in groups]
        axes.plot(values, label=system.title, **_LINES[system.role])
        described.append(f"{system.title}: {', '.join(f'{value:.1f}' for value in values)}.")
    labels = [f"{span}\n({group.size:,})" for span, group in zip(spans, groups, strict=True)]
    axes.set_xticks(range(len(groups)), labels, fontsize=8)
    axes.margins(x=0.1)
    _coarsen_scale(axes)
    return _finish(axes, " ".join([f"{score} by {by}: {', '.join(spans)}.", *described]))


@_styled
def scatter(points: Array, shares: Array, groups: Sequence[int]) -> Plot:
    """Each point shows its number, from 1."""
    axes = _axes(
        *(f"component {n + 1} ({share:.0%} of variance)" for n, share in enumerate(shares))
    )
    for number, (point, group) in enumerate(zip(points, groups, strict=True), start=1):
        colour = GROUP_COLOURS[group % len(GROUP_COLOURS)]
        axes.plot(*point, "o", color=colour, markersize=14, markeredgecolor="white", alpha=0.85)
        axes.annotate(str(number), point, color="white", ha="center", va="center", fontsize=8)
    axes.margins(0.08)
    axes.set_aspect("equal", adjustable="datalim")  # so that distances can be compared
    axes.set(xticks=[], yticks=[])
    axes.figure.subplots_adjust(left=0.06, bottom=0.1, top=0.98)
    return _finish(axes, "The phrases, by number, on their vectors' first two principal components")


def training(log: Log) -> Iterator[Plot]:
    """The loss, and any score that was measured in validation."""
    # `loss` includes label smoothing, so it serves only if there is nothing else.
    losses = ("nll_loss", "loss")
    trained = {("training", "training"): curve(log.training, *losses)}
    yield _curves("loss (bits a token)", trained | _validated(log, *losses))
    for name, title in {"bleu": "BLEU", "rouge": "ROUGE-L F1"}.items():
        if curve(log.validation, name):
            yield _curves(title, _validated(log, name))


def heat_map(weights: NDArray[np.float32]) -> str:
    file = io.BytesIO()
    # The square root keeps the small weights of a diffuse attention visible.
    imsave(file, weights**0.5, vmin=0, vmax=1, cmap="Blues", origin="upper", format="png")
    return _uri("image/png", file)


def _validated(log: Log, *names: str) -> dict[tuple[str, str], Curve]:
    return {
        ("validation", "final"): curve(log.validation, *names),
        ("validation, first pass", "draft"): curve(log.validation, f"first_{names[0]}"),
    }


@_styled
def _curves(title: str, curves: dict[tuple[str, str], Curve]) -> Plot:
    """The keys of `curves` are a label and a key of `_LINES`."""
    axes, described = _axes("updates", title), []
    for (label, look), points in curves.items():
        if points:
            axes.plot(list(points), list(points.values()), label=label, **_LINES[look])
            described.append(f"{label} ends at {points[max(points)]:g}")
    _coarsen_scale(axes)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _finish(axes, f"{title} by updates: {'; '.join(described)}")


def _axes(across: str, up: str) -> Axes:
    return Figure().add_subplot(xlabel=across, ylabel=up)


def _coarsen_scale(axes: Axes) -> None:
    """On too fine a scale, noise looks like a trend. No score or loss is below 0."""
    low, high = axes.get_ylim()
    low = max(0, low - max(0, 1 - (high - low)) / 2)
    axes.set_ylim(low, max(high, low + 1))


def _finish(axes: Axes, description: str) -> Plot:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower center", bbox_to_anchor=(0.47, 1), ncols=3, fontsize=9)
    file = io.BytesIO()
    axes.figure.savefig(file, format="svg", metadata={"Date": None})  # type: ignore[union-attr]
    return Plot(_uri("image/svg+xml", file), description)


def _uri(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
