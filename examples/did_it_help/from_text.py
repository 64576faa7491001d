"""From text files: everything is prepared, validated and decoded as `fairseq-delib` does it."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from setups import Setup

import fairseq_delib
from fairseq_delib import folder as layout
from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.errors import require
from fairseq_delib.text.corpus import hold_out
from fairseq_delib.text.files import DEFAULT_ENCODING
from fairseq_delib.training import text_folder
from fairseq_delib.training.inputs import Reader
from fairseq_delib.training.plan import Plan
from fairseq_delib.training.prepare import Prepared
from fairseq_delib.training.presets import PRESETS, Preset, choose_preset
from fairseq_delib.training.run import binarise
from fairseq_delib.training.validation import Measure
from fairseq_delib.training.work import Work, digest

MOST_HELD_OUT = 1000


class FromText(Setup):
    def __init__(self, args: argparse.Namespace, work: Work) -> None:
        super().__init__(args, work)
        reader = Reader(DEFAULT_ENCODING)
        self.train, self.valid = reader.splits(args.train, args.valid)
        if args.test:
            test = reader.read(args.test, every_line=True)
        else:
            self.train, test = hold_out(self.train, min(len(self.train) // 10, MOST_HELD_OUT))
            require(test and self.train, "there are too few pairs to hold any out: give --test")
        self.sources, self.references = ([pair[side] for pair in test] for side in (0, 1))

        preset = self._preset()
        measure = Measure.of(self.valid, summarizes=args.metric == "rouge")
        self.plan = Plan(measure=measure, **self.plan_options(preset))
        texts = {"training": self.train, "validation": self.valid, "test": test}
        self.inputs = {f"the {name} text": digest(pairs) for name, pairs in texts.items()}
        self.inputs["--preset"] = preset.sizes

    def _preset(self) -> Preset:
        """An --arch that is not the preset's takes the sizes of the nearest one."""
        args = self.args
        usual = choose_preset(len(self.train), self.gpu, args.max_minutes)
        preset = PRESETS[args.preset or ("summarization" if args.metric == "rouge" else usual)]
        if args.arch in (None, preset.architectures[1]):
            return preset
        transformer = "transformer" in args.arch
        if transformer != ("transformer" in preset.architectures[1]):
            require(not args.preset, f"--preset {args.preset} does not fit --arch {args.arch}")
            nearest = PRESETS["transformer-tiny" if transformer else "rnn-tiny"]
            preset = replace(nearest, summarizes=preset.summarizes)
        parent = "onepass_transformer" if transformer else args.arch.removeprefix("delib_")
        return replace(preset, architectures=(parent, args.arch))

    def prepare(self) -> None:
        plan, work = self.plan, self.work
        if not work.get("text"):
            train, valid = ([(*pair, "") for pair in pairs] for pairs in (self.train, self.valid))
            text = text_folder.for_new_model(train, valid, plan.preset, plan.text_folder)
            binarise(plan, with_drafts=True)
            work.finish("text", asdict(text))
        self.plan = replace(plan, text=Prepared(**work.get("text"))).fitted()

    def decode(
        self, checkpoints: Sequence[Path], empty_drafts: bool = False, **search: Any
    ) -> tuple[list[str], float]:
        with tempfile.TemporaryDirectory(dir=self.work.folder) as root:
            folders = [Path(tempfile.mkdtemp(dir=root)) for _ in checkpoints]
            for checkpoint, folder in zip(checkpoints, folders, strict=True):
                Checkpoint.read(checkpoint).write(folder / layout.WEIGHTS)
                text_folder.copy_settings(self.plan.text_folder, folder)
            model = fairseq_delib.load(*folders, device=None if self.plan.gpu else "cpu")
        drafts = [""] * len(self.sources) if empty_drafts else None
        model.translate(self.sources[:1], drafts=drafts and [""], **search)  # to warm up
        started = time.perf_counter()
        return model.translate(self.sources, drafts=drafts, **search), time.perf_counter() - started
