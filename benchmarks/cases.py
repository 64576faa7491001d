"""The corpora and models that are timed. Each is made once, and kept."""

import shutil
from argparse import Namespace
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any

import torch
from fairseq.data import Dictionary

from benchmarks.measuring import run
from fairseq_delib import folder as layout
from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.text.corpus import Pair, read_pairs
from fairseq_delib.text.files import write_text
from fairseq_delib.text.subwords import Subwords
from fairseq_delib.training.prepare import DICTIONARY, prepare

MERGES = 6000
TRAINING_PAIRS = 30_000


@dataclass(frozen=True)
class Size:
    architectures: tuple[str, ...]  # of one pass and, if there is one, of two
    settings: dict[str, Any]
    preset: str | None = None  # of `fairseq-delib train`, for a size small enough to train here

    large: bool = False

    @property
    def is_transformer(self) -> bool:
        return "transformer" in self.architectures[0]


def transformer(
    dim: int, feed_forward: int, layers: int, heads: int, dropout: float
) -> dict[str, Any]:
    sizes = {"embed_dim": dim, "ffn_embed_dim": feed_forward, "layers": layers}
    sizes |= {"attention_heads": heads, "normalize_before": True}
    sides = {
        f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()
    }
    return {**sides, "dropout": dropout, "share_all_embeddings": True}


def recurrent(embedding: int, hidden: int, **layers: int) -> dict[str, Any]:
    sizes = {"embed_dim": embedding, "hidden_size": hidden}
    sides = {
        f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()
    }
    return {**sides, **layers, "dropout": 0.1, "share_all_embeddings": True}


TRANSFORMERS = ("onepass_transformer", "delib_transformer")
RECURRENT = ("rnnsearch", "delib_rnnsearch")
STACKED = {"encoder_layers": 2, "decoder_layers": 2}  # Stock `lstm` needs them equal.
DEEP = {"encoder_layers": 4, "decoder_layers": 4}
SIZES = {
    "transformer-tiny": Size(TRANSFORMERS, transformer(128, 256, 4, 4, 0.3), "transformer-tiny"),
    "rnn-tiny": Size(RECURRENT, recurrent(128, 256), "rnn-tiny"),
    "transformer-base": Size(TRANSFORMERS, transformer(512, 2048, 6, 8, 0.1), large=True),
    "rnnsearch": Size(RECURRENT, recurrent(620, 1000), large=True),
    # The papers' other models, at a small size and on the first corpus only.
    "stacked-tiny": Size(("rnnsearch_stacked",), recurrent(128, 256, **STACKED)),
    "review-tiny": Size(("rnnsearch_review",), recurrent(128, 256)),
    "residual-tiny": Size(("residual_lstm", "delib_residual_lstm"), recurrent(128, 256, **DEEP)),
    "sutskever-tiny": Size(("sutskever_lstm",), recurrent(256, 256, **DEEP)),
}


def as_flags(settings: dict[str, Any]) -> list[str]:
    flags = {f"--{name.replace('_', '-')}": value for name, value in settings.items()}
    return [flag if value is True else f"{flag}={value}" for flag, value in flags.items()]


def binarise(dictionary: Path, folder: Path, *splits: object) -> None:
    run(
        "fairseq_cli.preprocess",
        *("-s", layout.SOURCE, "-t", layout.TARGET, *splits),
        *("--srcdict", dictionary, "--joined-dictionary", "--destdir", folder),
    )


@dataclass(frozen=True)
class Corpus:
    folder: Path
    work: Path

    def files(self, split: str) -> list[Path]:
        return [min(self.folder.glob(f"{split}*.{language}*")) for language in ("en", "fr")]

    def pairs(self, split: str) -> list[Pair]:
        source, target = self.files(split)
        return [pair for pair in read_pairs(source, target) if all(pair)]


@dataclass(frozen=True)
class Case:
    corpus: Corpus
    size_name: str
    train_minutes: float | None

    @property
    def size(self) -> Size:
        return SIZES[self.size_name]

    @property
    def trained(self) -> bool:
        return bool(self.train_minutes and self.size.preset)

    @property
    def title(self) -> str:
        return f"{self.size_name}, {self.corpus.folder.name}"

    @property
    def folder(self) -> Path:
        """Has `model.pt` with all its passes, the dictionaries and BPE codes, and `work/bin`."""
        kind = "trained" if self.trained else "untrained"
        return self.corpus.work / self.corpus.folder.name / f"{self.size_name}-{kind}"

    @property
    def binarised(self) -> Path:
        return self.folder / "work" / "bin"

    @cached_property
    def dictionary(self) -> Dictionary:
        return Dictionary.load(str(self.folder / layout.DICTIONARIES[0]))

    @cached_property
    def test_pieces(self) -> list[tuple[list[str], list[str]]]:
        return self.pieces(self.corpus.pairs("test")[:1000])

    def pieces(self, pairs: list[Pair]) -> list[tuple[list[str], list[str]]]:
        codes = (self.folder / layout.CODES).read_text(encoding="utf-8")
        subwords = Subwords(codes, set(self.dictionary.symbols))
        return [(subwords.pieces(source), subwords.pieces(target)) for source, target in pairs]

    def write_pairs(self, folder: Path, pairs: list[Pair]) -> None:
        """The sources as `text`, and both sides as a binarised test set."""
        folder.mkdir()
        write_text(folder / "text", "".join(source + "\n" for source, _ in pairs))
        sides = zip(*self.pieces(pairs), strict=True)
        for language, lines in zip((layout.SOURCE, layout.TARGET), sides, strict=True):
            write_text(folder / f"pieces.{language}", "".join(" ".join(x) + "\n" for x in lines))
        binarise(self.folder / layout.DICTIONARIES[0], folder, "--testpref", folder / "pieces")

    @property
    def lengths(self) -> dict[str, int]:
        """Search limits. An untrained model is made to write the references' median length."""
        if self.trained:
            return {"min_len": 1, "max_len_b": 100}
        length = round(median(len(target) for _, target in self.test_pieces))
        return {"min_len": length, "max_len_b": length}

    def task(self) -> DeliberationTask:
        return DeliberationTask(DeliberationConfig(), self.dictionary, self.dictionary)

    def build(self, passes: int) -> Any:
        """An untrained model."""
        torch.manual_seed(1)
        arch = self.size.architectures[passes - 1]
        return self.task().build_model(Namespace(arch=arch, **self.size.settings))

    def prepare(self) -> None:
        if (self.folder / layout.WEIGHTS).exists():
            return
        print(f"Making {self.folder}.", flush=True)
        if self.trained:
            sizes = {name: value for name, value in self.size.settings.items() if name != "dropout"}
            run(
                *("fairseq_delib", "train", "--out", self.folder, "--preset", self.size.preset),
                *("--train", *self.corpus.files("train"), "--valid", *self.corpus.files("valid")),
                *("--max-minutes", self.train_minutes, "--passes", 2),
                *("--", "--draft-order", "forward", *as_flags(sizes)),
            )
            return
        shutil.copytree(self._binarise_corpus(), self.folder, dirs_exist_ok=True)
        weights = self.build(passes=len(self.size.architectures)).state_dict()
        Checkpoint(self.size.architectures[-1], self.size.settings, weights).write(
            self.folder / layout.WEIGHTS
        )

    def _binarise_corpus(self) -> Path:
        folder = self.folder.with_name("text")
        if not (folder / layout.DICTIONARIES[-1]).exists():
            train = self.corpus.pairs("train")[:TRAINING_PAIRS]
            prepare(train, self.corpus.pairs("valid"), MERGES, folder)
            splits = "--trainpref", folder / "train", "--validpref", folder / "valid"
            binarise(folder / DICTIONARY, folder / "work" / "bin", *splits)
            for name in layout.DICTIONARIES:
                shutil.copy(folder / DICTIONARY, folder / name)
        return folder
