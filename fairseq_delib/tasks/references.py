"""The real references of a binarised set, where a word outside the dictionary is only `<unk>`."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from fairseq.data import LanguagePairDataset

from fairseq_delib.errors import InputError, require
from fairseq_delib.evaluation.inputs import has_subword_marks, is_tokenised, read_aligned
from fairseq_delib.text.files import clean, raw_lines

logger = logging.getLogger(__name__)

# Two versions of one text have long and short lines in the same places. Two texts do not.
LEAST_CORRELATION = 0.3
FEWEST_LINES_TO_CORRELATE = 50


@dataclass
class Targets:
    split: str
    dataset: LanguagePairDataset
    as_text: Callable[[str], str]  # joins subwords and detokenises, as it does for the output

    def given(self, path: str) -> list[str]:
        """The user's file, if it can be this set's, and is written as the output will be."""
        path, size = path.replace("{split}", self.split), len(self.dataset)
        (lines,) = read_aligned([path])
        require(
            len(lines) >= size and not any(lines[size:]),
            f"--references {path} has {len(lines):,} lines, and the {self.split} set has {size:,}",
        )
        if texts := self._if_binarised_from(path):
            return texts
        lines, rebuilt = lines[:size], self._rebuilt()
        lengths = np.array([[len(line) for line in lines], self.dataset.tgt_sizes])
        if size >= FEWEST_LINES_TO_CORRELATE and lengths.std(axis=1).all():
            require(
                np.corrcoef(lengths)[0, 1] >= LEAST_CORRELATION,
                f"--references {path} does not go with the {self.split} set, to judge by the "
                "lengths of its lines: give that set's references, in the same order",
            )
        require(
            not has_subword_marks(lines),
            f"--references {path} has subword marks, but is not the file that was binarised: "
            "give plain text",
        )
        require(
            not has_subword_marks(rebuilt),
            f"the output would have subword marks, and --references {path} has none: "
            "add --remove-bpe, or in training --eval-bleu-remove-bpe",
        )
        if is_tokenised(rebuilt) != is_tokenised(lines):
            logger.warning(
                f"of the output and --references {path}, only one is tokenised, which lowers "
                "the score: check --tokenizer, or in training --eval-bleu-detok"
            )
        return lines

    def own(self, folder: Path) -> list[str]:
        """The set's targets, with any unknown words from the text that `folder` was made of."""
        if not any(self.dataset.tgt_dict.unk() in target for target in self._numbers):
            return self._rebuilt()
        if hasattr(self.dataset.tgt, "lines"):  # --dataset-impl raw
            return [self._text(line.split()) for line in self.dataset.tgt.lines]
        for path in _binarised_files(folder, self.split):
            if texts := self._if_binarised_from(path):
                return texts
        raise InputError(
            f"the {self.split} set's references have words outside the dictionary, and the text "
            "that was binarised has moved or changed: give the real references with --references "
            "FILE, as plain text or as the file that fairseq-preprocess read"
        )

    @cached_property
    def _numbers(self) -> list[list[int]]:
        return [target.tolist() for target in self.dataset.tgt]

    def _rebuilt(self) -> list[str]:
        return [self._text(self.dataset.tgt_dict.string(x).split()) for x in self._numbers]

    def _if_binarised_from(self, path: str | Path) -> list[str] | None:
        dictionary, lines = self.dataset.tgt_dict, [line.split() for line in raw_lines(path)]
        numbers = [[*map(dictionary.index, words), dictionary.eos()] for words in lines]
        return [*map(self._text, lines)] if numbers == self._numbers else None

    def _text(self, pieces: list[str]) -> str:
        return clean(self.as_text(" ".join(pieces)))


def _binarised_files(folder: Path, split: str) -> Iterator[Path]:
    """Those that may have been `split`'s targets, by the flags that fairseq-preprocess logged."""
    log = folder / "preprocess.log"
    runs = log.read_text(errors="replace").splitlines() if log.is_file() else []
    # A name is relative to where that command ran, which is mostly here or above the data.
    places = [Path(), *folder.absolute().parents]
    for run in runs:
        flags = dict(re.findall(r"(\w+)='([^']*)'", run))
        for prefix in flags.get(f"{split.rstrip('0123456789')}pref", "").split(","):
            for language in ("target_lang", "source_lang"):  # A set serves both directions.
                paths = (place / f"{prefix}.{flags.get(language)}" for place in places)
                yield from filter(Path.is_file, dict.fromkeys(paths))
