"""The steps of `fairseq-delib train`. Each is skipped if an earlier run finished it."""

import math
import time
from dataclasses import asdict, dataclass, replace

from fairseq_delib import folder as layout
from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.errors import require
from fairseq_delib.text.corpus import Example
from fairseq_delib.training import text_folder, validation
from fairseq_delib.training.commands import Progress, run_stock, say
from fairseq_delib.training.flags import by_name, parse
from fairseq_delib.training.outcome import judge
from fairseq_delib.training.parent import Parent
from fairseq_delib.training.plan import STAGES, Batches, Plan, Stage, choose_workers, uses_gpu
from fairseq_delib.training.prepare import Prepared
from fairseq_delib.training.presets import PRESETS, choose_preset
from fairseq_delib.training.work import Work, digest


@dataclass(frozen=True)
class Run:
    train: list[Example]
    valid: list[Example]
    work: Work
    parent: Parent | None
    preset: str | None
    passes: int
    insists: bool  # on two passes, even if the second loses
    max_minutes: float | None
    workers: int | None
    fairseq_flags: list[str]
    started: float  # by time.monotonic()

    def complete(self) -> None:
        work, parent = self.work, self.parent
        gpu = uses_gpu(self.fairseq_flags)
        name = None if parent else self._preset_name(gpu)
        preset = parent.preset if parent else PRESETS[str(name)]
        plan = Plan(
            preset=preset,
            work=work.folder,
            parent=parent,
            passes=self.passes,
            gpu=gpu,
            workers=self.workers or choose_workers(gpu),
            user_flags=self.fairseq_flags,
            measure=validation.Measure.of(self.valid, preset.summarizes),
            polishes=len(self.train[0]) > 2,
        )
        for stage in plan.stages():
            parse(stage.flags)

        inputs = {
            "the training text": digest(self.train),
            "the validation text": digest(self.valid),
            "the model in --from": parent and parent.digest(),
            "--preset": name,
            **by_name(self.fairseq_flags),
        }
        with work.claimed(inputs, self.passes):
            start = f"Fine-tuning {parent.folder}" if parent else f"Preset: {name}"
            say(f"{start}. {'GPUs' if gpu else 'CPU workers'}: {plan.workers}.")
            self._follow(plan)
        example = f"fairseq-delib translate {work.out}{' --drafts FILE' * plan.polishes}"
        say(f"The model is in {work.out}. Try: {example}")

    def _preset_name(self, gpu: bool) -> str:
        """A longer time limit must not change the model of a run that has begun."""
        begun = self.work.has_checkpoints() and self.work.get("inputs", {}).get("--preset")
        return self.preset or begun or choose_preset(len(self.train), gpu, self.max_minutes)

    def _follow(self, plan: Plan) -> None:
        work = self.work
        if not work.get("text"):
            self._prepare(plan)
        plan = replace(plan, text=Prepared(**work.get("text")))
        if self.max_minutes is not None:
            plan = replace(plan, seconds=60 * self.max_minutes - work.get("preparation time"))
        # The first stage and the kind of second are settled once that has started.
        settled = work.has_checkpoints(STAGES[1])
        plan = replace(plan, thorough=work.get("thorough", False)) if settled else plan.fitted()
        if work.has_checkpoints() and work.get("batches"):
            plan = replace(plan, begun=Batches(*work.get("batches")))
        work.finish("thorough", plan.thorough)
        work.finish("batches", plan.batches)
        for stage in plan.stages()[-1:] if settled else plan.stages():
            train_stage(stage, work)

        outcome = judge(plan, self.insists)
        Checkpoint.read(outcome.checkpoint).write(work.out / layout.WEIGHTS)
        is_new = not (work.out / layout.MANIFEST).exists()  # Its owner may have edited an old one.
        if is_new or outcome.keeps_drafts != work.get("keeps drafts", False):
            settings = plan.text_folder if is_new else work.out
            text_folder.copy_settings(settings, work.out, outcome.keeps_drafts)
            work.finish("keeps drafts", outcome.keeps_drafts)
        say(outcome.message)

    def _prepare(self, plan: Plan) -> None:
        folder, valid = plan.text_folder, self.valid
        if self.max_minutes is not None and not plan.gpu:
            valid = validation.affordable(valid, 60 * self.max_minutes * plan.cpu_speed)
        if len(valid) < len(self.valid):
            say(f"To keep to the time, validating on {len(valid):,} of {len(self.valid):,} pairs.")
        if self.parent:
            text = text_folder.for_fine_tuning(self.train, valid, self.parent, folder)
        else:
            text = text_folder.for_new_model(self.train, valid, plan.preset, folder)

        binarise(plan, with_drafts=plan.polishes)
        self.work.finish("preparation time", time.monotonic() - self.started)
        self.work.finish("text", asdict(text))


def binarise(plan: Plan, with_drafts: bool) -> None:
    for language in (layout.TARGET, layout.DRAFT)[: 1 + with_drafts]:
        flags = text_folder.binarising(plan.text_folder, language, plan.data)
        run_stock("preprocess", flags, plan.work / "preprocess.log")


def train_stage(stage: Stage, work: Work) -> None:
    name, args = stage.folder.name, parse(stage.flags)
    limits = {"updates": args.max_update, "hours": args.stop_time_hours}  # 0 is no limit.
    reached = work.get(name) if stage.best.exists() else None
    if reached and all((limits[x] or math.inf) <= (reached[x] or math.inf) for x in limits):
        say(f"The {name} stage is complete.")
        return
    work.finish(name, None)  # If this is interrupted, the earlier result no longer holds.
    progress = Progress(name, args.max_update)
    with progress.bar:
        run_stock("train", stage.flags, work.folder / f"{name}.log", progress)
    require(stage.best.exists(), f"fairseq-train saved no {stage.best}: check the flags after --")
    work.finish(name, limits)
