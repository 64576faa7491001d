"""The flags of each training stage, fitted to the corpus, the hardware and the time allowed."""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import torch

from fairseq_delib import folder as layout
from fairseq_delib.criterions.lower_bound import teaches_first_pass
from fairseq_delib.training import validation
from fairseq_delib.training.courses import BRIEF, FEWEST_EPOCHS_FOR_THOROUGH, THOROUGH, Course
from fairseq_delib.training.flags import by_name, for_stage, parse
from fairseq_delib.training.parent import Parent
from fairseq_delib.training.prepare import Prepared
from fairseq_delib.training.presets import Preset

TEXT, DATA, STAGES = "text", "bin", ("one-pass", "two-pass")  # the folders in `work`
FEWEST_VALIDATIONS = 4  # in a stage, where they are cheap
# What a stage takes beyond training and validation: start-up, and the last save.
STAGE_OVERHEAD_SECONDS = 8.0
SHORTEST_STAGE_SECONDS = 1.0
# Beyond so many updates of one pass, the batches grow, unless the user sizes the run with a flag.
ENOUGH_UPDATES = 4000
# Up to about so many tokens, a GPU's time for an update is that of launching its kernels.
GPU_BATCH_TOKENS = 8000
GPU_SPEED = 120_000  # target pieces a second: on an H100, the presets differ little
SIZING_FLAGS = ("--max-update", "--max-tokens", "--batch-size", "--update-freq")
MOST_CPU_WORKERS = 4  # More would make the updates too large and too few.


def uses_gpu(flags: list[str]) -> bool:
    return torch.cuda.is_available() and "--cpu" not in flags


def choose_workers(gpu: bool) -> int:
    """Every GPU. On a CPU, small models gain much more from processes than from threads."""
    if gpu:
        return torch.cuda.device_count()
    return min(torch.get_num_threads(), MOST_CPU_WORKERS) if sys.platform == "linux" else 1


class Batches(NamedTuple):
    """What the number of updates is planned from."""

    tokens: int
    workers: int
    fills_gpu: bool = False


@dataclass(frozen=True)
class Stage:
    folder: Path
    flags: list[str]

    @property
    def best(self) -> Path:
        return self.folder / "checkpoint_best.pt"


@dataclass(frozen=True)
class Plan:
    preset: Preset
    work: Path
    parent: Parent | None
    passes: int
    gpu: bool
    workers: int
    user_flags: list[str]
    measure: validation.Measure
    text: Prepared = Prepared()  # The defaults are enough to check the flags before any work.
    seconds: float | None = None  # for all the stages together
    polishes: bool = False  # The text comes with drafts.
    thorough: bool = False
    begun: Batches | None = None  # A run counts its progress in updates, so it keeps their plan.

    @property
    def text_folder(self) -> Path:
        return self.work / TEXT

    @property
    def data(self) -> Path:
        return self.work / DATA

    @property
    def cpu_speed(self) -> float:
        """Roughly, the target pieces that one pass trains on in a second."""
        return self.preset.core_speed * torch.get_num_threads()

    def fitted(self) -> Self:
        """With the courses that suit it. Text for fine-tuning is too little for a thorough one."""
        if self.passes == 1 or self.parent:
            return self
        has_time = self._epochs_in(self.seconds) >= FEWEST_EPOCHS_FOR_THOROUGH
        reverses = has_time and teaches_first_pass(parse(self._stage(1).flags))
        return replace(self, thorough=reverses or self.polishes)

    def course(self, index: int) -> Course:
        courses = THOROUGH if self.thorough else BRIEF
        share = courses[index].time_share if len(self._indices) == 2 else 1.0
        return courses[1 if self.parent else index]._replace(time_share=share)

    def stages(self) -> list[Stage]:
        """The first trains one pass. The second trains both, starting from it."""
        return [self._stage(index) for index in self._indices]

    @property
    def _indices(self) -> range:
        """A model that has two passes already has no use for the first stage."""
        return range(self.parent.passes - 1 if self.parent else 0, self.passes)

    def _stage(self, index: int) -> Stage:
        preset, course, folder = self.preset, self.course(index), self.work / STAGES[index]
        flags = [*self.data_flags(), "--user-dir", "fairseq_delib", "--task", "deliberation"]
        flags += ["--arch", preset.architectures[index], "--save-dir", folder, *self._start(index)]
        if index == 0:
            flags += ["--criterion", "label_smoothed_cross_entropy"]
        else:
            flags += ["--criterion", "deliberation_lower_bound", *self._drafting()]
        flags += self.measure.flags(choosing=not self._user_gives("--best-checkpoint-metric"))
        flags += f"""
            --label-smoothing 0.1 --optimizer {preset.optimizer} --clip-norm 1
            --lr {preset.rates[course.gentle]} --max-update {self._updates(index)}
            --lr-scheduler budget
            --max-tokens {self.batches.tokens} --required-batch-size-multiple 1
            --save-interval-updates {self._validation_interval(index)} --keep-interval-updates 1
            --save-interval 1000000 --validate-interval 1000000 --no-epoch-checkpoints
            --log-format json --log-interval 20 --num-workers 0
            --distributed-world-size {self.workers}
        """.split()
        if not self._user_gives("--lr-scheduler"):
            flags += course.flags.split()
        if self.workers > 1:  # An update's batches are then alike, so no worker waits for another.
            flags += ["--grouped-shuffling"]
        if not self._user_gives("--optimizer"):
            flags += ["--adam-betas", "(0.9,0.98)"]
        if preset.optimizer == "muon" and self._user_gives("--fp16"):
            flags += ["--fp16-no-flatten-grads"]
        if (seconds := self._seconds(index)) is not None:
            flags += ["--stop-time-hours", f"{seconds / 3600:.6f}"]
        return Stage(folder, [*map(str, flags), *for_stage(self.user_flags, index)])

    def data_flags(self) -> list[object]:
        """Where the pairs are, and how validation turns outputs into text."""
        languages = ["-s", layout.SOURCE, "-t", layout.TARGET]
        return [self.data, *languages, "--eval-folder", self.text_folder]

    def _drafting(self) -> list[object]:
        if self.polishes:
            return ["--draft-lang", layout.DRAFT]
        flags: list[object] = ["--train-draft-max-len-a", self.text.max_len_a]
        flags += ["--train-draft-max-len-b", self.text.max_len_b]
        # G1 would add an eighth to the time.
        if self.thorough or (self.parent and self.parent.reverses):
            flags += ["--draft-order", "reversed", "--reward-weight", 0]
        return flags

    def _start(self, index: int) -> list[object]:
        """The flags that give a stage its sizes and its first weights."""
        if index > self._indices[0]:
            return ["--warm-start", self._stage(0).best]
        if self.parent:
            return ["--warm-start", self.parent.folder / layout.WEIGHTS]
        dropout = [word for name in self.preset.dropout_flags for word in (name, self._dropout())]
        return [*self.preset.sizes.split(), *dropout]

    def _user_gives(self, flag: str) -> bool:
        return flag in by_name(self.user_flags)

    @property
    def batches(self) -> Batches:
        """Small batches make the most of a short run. In a long one, they are noisy and slow."""
        if self.begun:
            return self.begun
        usual = self.preset.batch_tokens
        if any(word.partition("=")[0] in SIZING_FLAGS for word in self.user_flags):
            return Batches(usual, self.workers)
        if self.gpu and not self.parent:  # Text for fine-tuning is too little.
            return Batches(min(4 * usual, GPU_BATCH_TOKENS), self.workers, fills_gpu=True)
        epochs = min(self.course(0).epochs, self._epochs_in(self._seconds(0)))
        wanted = int(round(epochs * self.text.batch_pieces / ENOUGH_UPDATES / self.workers, -2))
        return Batches(min(max(wanted, usual), usual * self.preset.batch_growth), self.workers)

    @property
    def _update_tokens(self) -> int:
        return self.batches.workers * self.batches.tokens

    def _updates(self, index: int) -> int:
        epochs, (fewest, most), *_ = self.course(index)
        pieces = epochs * self.text.batch_pieces
        if self.batches.fills_gpu:  # That is to add epochs, not to take updates away.
            usual = math.ceil(pieces / self.batches.workers / self.preset.batch_tokens)
            fewest = max(fewest, min(usual, ENOUGH_UPDATES))
        return min(max(math.ceil(pieces / self._update_tokens), fewest), most)

    def _validation_interval(self, index: int) -> int:
        """fairseq validates whenever it saves by updates. It also saves every few minutes."""
        wanted = min(1000 if self.gpu else 300, self._updates(index) // FEWEST_VALIDATIONS)
        cheap = validation.fewest_updates_between(self.text.valid_pieces, self._update_tokens)
        return max(wanted, cheap)

    def _seconds(self, index: int) -> float | None:
        if self.seconds is None:
            return None
        available = self.seconds - len(self._indices) * STAGE_OVERHEAD_SECONDS
        if not self.gpu:  # Each stage validates once more after its time is up.
            costs = sum(validation.COSTS[each] for each in self._indices)
            available -= costs * self.text.valid_pieces / self.cpu_speed
        return max(self.course(index).time_share * available, SHORTEST_STAGE_SECONDS)

    def _epochs_in(self, seconds: float | None) -> float:
        """Roughly, of one pass."""
        speed = GPU_SPEED * self.workers if self.gpu else self.cpu_speed
        return math.inf if seconds is None else seconds * speed / self.text.target_pieces

    def _epochs(self, index: int) -> float:
        planned = self._updates(index) * self._update_tokens / self.text.batch_pieces
        return min(planned, self._epochs_in(self._seconds(index)))

    def _dropout(self) -> float:
        """Dropout slows learning, and pays only if the model will see its text many times."""
        epochs = self._epochs(0) + (self._epochs(1) if self.thorough else 0)
        return 0.0 if epochs < 3 else 0.1 if epochs < 15 else 0.2 if epochs < 45 else 0.3
