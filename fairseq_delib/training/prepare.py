"""Turn sentence pairs into the subword text and the dictionaries that fairseq-preprocess reads."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from fairseq_delib import folder as layout
from fairseq_delib.errors import require
from fairseq_delib.text.codec import MAX_PIECES, Codec, TextSettings
from fairseq_delib.text.corpus import Example
from fairseq_delib.text.files import replacing, write_text
from fairseq_delib.text.slots import SLOTS, hide_in_pair
from fairseq_delib.text.subwords import Subwords, learn_codes
from fairseq_delib.text.tokeniser import SPACE, as_source

DICTIONARY = "dict.txt"

SUFFIXES = (layout.SOURCE, layout.TARGET, layout.DRAFT)

Pieces = list[list[str]]  # of each text of an example
Lengths = list[tuple[int, int]]  # of each source and its target


@dataclass(frozen=True)
class Prepared:
    """What later steps need to know about the text."""

    too_long: int = 0
    target_pieces: int = 1
    batch_pieces: int = 1  # each pair's longer side, which is what fills a batch
    valid_pairs: int = 0
    valid_pieces: int = 0  # of the targets
    usual_source: int = 1
    longest_source: int = 1
    max_len_a: float = 1.0  # an output may have ax + b pieces, well above what the targets have
    max_len_b: int = 1

    @staticmethod
    def of(train: Lengths, valid: Lengths, summarizes: bool, too_long: int = 0) -> "Prepared":
        sources, targets = np.array(train).clip(min=1).T
        ratio = float(np.quantile(targets / sources, 0.99))
        return Prepared(
            too_long=too_long,
            target_pieces=int(targets.sum()),
            batch_pieces=int(np.maximum(sources, targets).sum()),
            valid_pairs=len(valid),
            valid_pieces=sum(target for _, target in valid),
            usual_source=int(np.quantile(sources, 0.99, method="higher")),
            longest_source=int(sources.max()),
            max_len_a=0.0 if summarizes else round(max(1.5 * ratio, 1.0), 2),
            max_len_b=2 * int(np.quantile(targets, 0.99)) if summarizes else 10,
        )


def prepare(
    train: Sequence[Example],
    valid: Sequence[Example],
    merges: int,
    folder: Path,
    summarizes: bool = False,
) -> Prepared:
    """Write {train,valid}.{src,tgt,draft}, the BPE codes and one dictionary for all."""
    folder.mkdir(parents=True, exist_ok=True)
    generator = random.Random(1)
    hidden = [hide_in_pair((as_source(source), *rest), generator) for source, *rest in train]
    codes = learn_codes(chain.from_iterable(texts[:2] for texts in hidden), merges)
    write_text(folder / layout.CODES, codes)

    writer, cut = Writer(folder, summarizes), Subwords(codes).pieces
    writer.write_train([*map(cut, texts)] for texts in hidden)
    counts = writer.counts[0] + writer.counts[1]
    # Every character gets an entry, so that any piece of a new word can be spelled out.
    counts.update(dict.fromkeys([*"".join(counts), *SLOTS, SPACE], 0))
    entries = sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
    # fairseq's kernels want a multiple of 8, counting its four special symbols.
    entries += [(f"madeupword{index:04}", 0) for index in range(-(len(entries) + 4) % 8)]
    for name in (DICTIONARY, *layout.DICTIONARIES):
        write_text(folder / name, "".join(f"{piece} {count}\n" for piece, count in entries))

    codec = Codec(codes, counts, TextSettings(MAX_PIECES, MAX_PIECES))
    if len(train[0]) > 2:  # A draft may have pieces that no pair has, which must be spelled out.
        writer = Writer(folder, summarizes)
        writer.write_train([*map(codec.subwords.pieces, texts)] for texts in hidden)
    writer.write_valid(codec.training_pair(pair, generator, practise=False) for pair in valid)
    return writer.summary()


class Writer:
    """Writes each split's files, and measures them."""

    def __init__(self, folder: Path, summarizes: bool, limit: int = MAX_PIECES) -> None:
        self.folder, self.summarizes, self.limit = folder, summarizes, limit
        self.counts: tuple[Counter[str], Counter[str]] = Counter(), Counter()  # in training
        self.too_long = 0
        self.lengths: dict[str, Lengths] = {"train": [], "valid": []}

    def write_train(self, pairs: Iterable[Pieces]) -> None:
        self._write("train", filter(self._admit, pairs))
        require(
            self.lengths["train"],
            f"every training pair is over {self.limit} subwords: give one sentence a line",
        )

    def write_valid(self, pairs: Iterable[Pieces]) -> None:
        """None is left out, so that pair n is line n of the raw text that is scored."""
        self._write("valid", pairs)

    def _admit(self, pair: Pieces) -> bool:
        source, target = pair[0][: self.limit] if self.summarizes else pair[0], pair[1]
        if max(len(source), len(target)) > self.limit:
            self.too_long += 1
            return False
        self.counts[0].update(source)
        self.counts[1].update(target)
        return True

    def _write(self, split: str, pairs: Iterable[Pieces]) -> None:
        with ExitStack() as stack:

            @cache
            def file(suffix: str) -> TextIO:
                path = stack.enter_context(replacing(self.folder / f"{split}.{suffix}"))
                return stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))

            for pair in pairs:
                texts = [pieces[: self.limit] for pieces in pair]
                for suffix, pieces in zip(SUFFIXES, texts, strict=False):
                    file(suffix).write(" ".join(pieces) + "\n")
                self.lengths[split].append((len(texts[0]), len(texts[1])))

    def summary(self) -> Prepared:
        return Prepared.of(**self.lengths, summarizes=self.summarizes, too_long=self.too_long)
