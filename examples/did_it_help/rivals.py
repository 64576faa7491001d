"""The two-pass model and its rivals, for one seed. A finished step is not repeated."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from setups import Setup

from fairseq_delib.checkpoints import read_state
from fairseq_delib.folder import DRAFT, Decoding
from fairseq_delib.text.files import read_lines, write_text
from fairseq_delib.training.flags import by_name
from fairseq_delib.training.plan import Stage
from fairseq_delib.training.run import train_stage

RIVALS = ("empty", "ensemble")  # that a comparison can do without
SCHEDULE_FLAGS = ("--lr", "--warmup-share", "--decay-share")
PARTNER_SEEDS = 10_000  # added to a seed, so that the partner starts from other weights


class Trained(NamedTuple):
    checkpoint: Path
    seconds: float  # with those of the models that it started from


class System(NamedTuple):
    title: str
    lines: list[str]
    training_seconds: float
    decoding_seconds: float


class Trial:
    def __init__(self, setup: Setup, seed: int) -> None:
        self.setup, self.seed = setup, seed
        self.one_pass, self.two_pass = (stage.flags for stage in setup.plan.stages())

    def systems(self, skipped: Collection[str]) -> dict[str, System]:
        """The control comes first, as the others are compared with it."""
        own = self.setup.parent
        parent = Trained(own, 0.0) if own else self._train("parent", self.one_pass)
        both = self._train("two-pass", self.two_pass, parent)
        hours = (both.seconds - parent.seconds) / 3600
        as_long = [*self.one_pass, "--max-update", "0", "--stop-time-hours", f"{hours:.6f}"]
        control = self._train("control", [*as_long, *_schedule(self.two_pass)], parent)

        systems: dict[str, System] = {}

        def add(name: str, title: str, *models: Trained, **search: float) -> None:
            systems[name] = self._decode(name, title, models, **search)

        add("control", "Control: one pass, trained as long", control)
        add("parent", "The one-pass parent", parent)
        add("two-pass", "**Two passes**", both)
        add("unaided", "Its second pass, without advice", both, draft_weight=0)
        add("first-pass", "Its first pass, at the same beam", both, passes=1)
        add("drafts", "Its drafts", both, passes=1, beam=Decoding.draft_beam)
        if "empty" not in skipped:
            empty = self._train("empty", [*self.two_pass, "--draft-lang", DRAFT], parent)
            add("empty", "A second pass with empty drafts", empty, empty_drafts=True)
        if "ensemble" not in skipped:
            partner = self._train("partner", as_long, seed=self.seed + PARTNER_SEEDS)
            add("ensemble", "Ensemble: the parent and a new model", parent, partner)
        return systems

    def _train(
        self, name: str, flags: list[str], start: Trained | None = None, seed: int | None = None
    ) -> Trained:
        folder = self.setup.work.folder / f"{name}-{self.seed}"
        flags = [*flags, "--save-dir", str(folder), "--seed", str(seed or self.seed)]
        if start:  # Of a flag that is given twice, fairseq takes the last.
            flags += ["--warm-start", str(start.checkpoint)]
        stage = Stage(folder, flags)
        train_stage(stage, self.setup.work)
        seconds = read_state(folder / "checkpoint_last.pt")["extra_state"]["previous_training_time"]
        return Trained(stage.best, seconds + (start.seconds if start else 0.0))

    def _decode(self, name: str, title: str, models: Sequence[Trained], **search: float) -> System:
        work, step = self.setup.work, f"{name}-{self.seed}.txt"
        if work.get(step) is None or not (work.out / step).exists():
            lines, seconds = self.setup.decode([model.checkpoint for model in models], **search)
            write_text(work.out / step, "".join(f"{line}\n" for line in lines))
            work.finish(step, seconds)
        training = sum(model.seconds for model in models)
        return System(title, list(read_lines(work.out / step)), training, work.get(step))


def _schedule(flags: list[str]) -> list[str]:
    """Those of `flags` that set the learning rate."""
    given = by_name(flags)
    return [f"{name}={given[name]}" for name in SCHEDULE_FLAGS if name in given]
