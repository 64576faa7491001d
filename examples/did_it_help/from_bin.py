"""From a data-bin and a parent checkpoint, which are only read."""

import argparse
import hashlib
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fairseq.data import Dictionary, indexed_dataset
from setups import Setup

from fairseq_delib.checkpoints import direction_of
from fairseq_delib.errors import require
from fairseq_delib.evaluation.inputs import has_subword_marks
from fairseq_delib.folder import DRAFT
from fairseq_delib.models.config import flag
from fairseq_delib.pack.data_bin import Language
from fairseq_delib.pack.weights import mean_of
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.text.files import raw_lines
from fairseq_delib.training.commands import run_stock
from fairseq_delib.training.courses import Course
from fairseq_delib.training.parent import with_second_pass
from fairseq_delib.training.plan import Plan
from fairseq_delib.training.prepare import Prepared
from fairseq_delib.training.presets import nearest_preset
from fairseq_delib.training.validation import Measure
from fairseq_delib.training.work import Work

SPLITS = ("train", "valid", "test")


@dataclass(frozen=True, kw_only=True)
class BinPlan(Plan):
    languages: list[str]  # as flags
    remove_bpe: str
    references: Path

    def data_flags(self) -> list[object]:
        scoring = ["--eval-bleu-remove-bpe", self.remove_bpe, "--references", self.references]
        return [self.data, *self.languages, *scoring, "--skip-invalid-size-inputs-valid-test"]

    def course(self, index: int) -> Course:
        """The parent is trained already, so the second stage has all the time."""
        return super().course(index)._replace(time_share=1.0)


class FromBin(Setup):
    plan: BinPlan

    def __init__(self, args: argparse.Namespace, work: Work) -> None:
        super().__init__(args, work)
        source, target = args.languages or (name or "" for name in direction_of(args.parent))
        require(source and target, f"{args.parent} does not name its languages: give --languages")
        for name in (f"dict.{source}.txt", f"dict.{target}.txt"):
            require(
                (args.data / name).is_file(),
                f"{args.data} has no {name}: check --data and --languages",
            )
        self.source = source
        sides = Language.read(args.data, source, target), Language.read(args.data, target, source)
        arch, settings, _ = mean_of([args.parent], *sides)
        require(not arch.startswith("delib_"), f"--parent {args.parent} has two passes already")

        config = DeliberationConfig(
            data=str(args.data),
            source_lang=source,
            target_lang=target,
            dataset_impl=None,
            train_subset="train",
            required_seq_len_multiple=1,
            post_process=args.remove_bpe,
        )
        self.task = DeliberationTask(config, *(side.dictionary for side in sides))
        for split in SPLITS:
            require(any(args.data.glob(f"{split}.*")), f"{args.data} has no {split} set")
            self.task.load_dataset(split)
        self.references = self.task.references("test")
        require(not has_subword_marks(self.references), "name the subwords' kind with --remove-bpe")

        summarizes = args.metric == "rouge"
        preset = replace(
            nearest_preset("transformer" in arch, settings["encoder_embed_dim"], summarizes),
            architectures=(arch, args.arch or with_second_pass(arch)),
            sizes=" ".join(
                flag(name) if value is True else f"{flag(name)} {value}"
                for name, value in settings.items()
                if value is not False
            ),
            dropout_flags=(),
        )
        measure = Measure.of([("", line) for line in self.task.references("valid")], summarizes)
        if args.tokenize and not summarizes:
            measure = Measure("bleu", args.tokenize)
        self.plan = BinPlan(
            measure=measure,
            text=Prepared.of(self._lengths("train"), self._lengths("valid"), summarizes),
            languages=["-s", source, "-t", target],
            remove_bpe=args.remove_bpe,
            references=work.folder / "text" / "{split}.reference",
            **self.plan_options(preset),
        ).fitted()
        self.parent = args.parent
        self.inputs = {
            "the parent": hashlib.sha256(args.parent.read_bytes()).hexdigest(),
            "the data": [str(args.data.resolve()), asdict(self.plan.text)],
            "--remove-bpe": args.remove_bpe,
        }

    def _lengths(self, split: str) -> list[tuple[int, int]]:
        pairs = self.task.dataset(split)
        return list(zip(pairs.src_sizes.tolist(), pairs.tgt_sizes.tolist(), strict=True))

    def prepare(self) -> None:
        """A folder of links to the user's files, to which empty drafts can be added."""
        plan = self.plan
        if self.work.get("text"):
            return
        for folder in (plan.data, plan.text_folder):
            folder.mkdir(exist_ok=True)
        for path in self.args.data.resolve().iterdir():
            if DRAFT not in path.name and not (plan.data / path.name).is_symlink():
                (plan.data / path.name).symlink_to(path)
        for split in SPLITS:
            self._write_empty_drafts(split)
        for split in SPLITS[1:]:
            lines = "".join(f"{line}\n" for line in self.task.references(split))
            (plan.text_folder / f"{split}.reference").write_text(lines, encoding="utf-8")
        self.work.finish("text", True)

    def _write_empty_drafts(self, split: str) -> None:
        dictionary: Dictionary = self.task.target_dictionary
        prefix = self.plan.data / f"{split}.{self.source}-{DRAFT}.{DRAFT}"
        builder = indexed_dataset.make_builder(f"{prefix}.bin", "mmap", len(dictionary))
        empty = dictionary.encode_line("")
        for _ in range(len(self.task.dataset(split))):
            builder.add_item(empty)
        builder.finalize(f"{prefix}.idx")

    def decode(
        self, checkpoints: Sequence[Path], empty_drafts: bool = False, **search: float
    ) -> tuple[list[str], float]:
        plan, results = self.plan, self.work.folder / "generate-test.txt"
        flags: list[object] = [plan.data, *plan.languages, "--remove-bpe", plan.remove_bpe]
        flags += ["--user-dir", "fairseq_delib", "--task", "deliberation", "--max-tokens", 2000]
        flags += ["--max-len-a", plan.text.max_len_a, "--max-len-b", plan.text.max_len_b]
        flags += ["--path", ":".join(map(str, checkpoints)), "--results-path", results.parent]
        flags += [f"{flag(name)}={value}" for name, value in search.items()]
        flags += ["--num-workers", 0, *["--draft-lang", DRAFT] * empty_drafts]
        flags += ["--cpu"] * (not plan.gpu)
        started = time.perf_counter()
        run_stock("generate", flags, self.work.folder / "generate.log")
        seconds = time.perf_counter() - started

        rows = (line.rstrip("\n").split("\t") for line in raw_lines(results) if line[:2] == "D-")
        outputs = {int(name[2:]): text for name, _, text in rows}
        return [outputs[index] for index in range(len(self.references))], seconds
