"""How long and how hard each stage trains. docs/results.md has the measurements behind them."""

from typing import NamedTuple


class Course(NamedTuple):
    epochs: int
    updates: tuple[int, int]  # the range that those epochs are held to
    time_share: float  # of a run with both stages
    gentle: bool = False  # at the preset's rate for weights that are trained already
    flags: str = ""


# A second stage that barely moves the model, for fine-tuning and for runs that are short of time.
BRIEF = Course(30, (300, 100_000), 0.85), Course(6, (100, 20_000), 0.15, gentle=True)
# One in which there is something new to learn: to write backwards, or to read another's drafts.
THOROUGH = (
    Course(20, (300, 100_000), 0.33),
    Course(15, (300, 75_000), 0.67, flags="--warmup-share 0.05 --decay-share 0.8"),
)
# With time for fewer epochs of one pass than this, the first pass would stay too weak to help.
FEWEST_EPOCHS_FOR_THOROUGH = 30
