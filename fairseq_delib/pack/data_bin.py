"""What a folder from fairseq-preprocess tells about the text that a model was trained on."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from fairseq.data import Dictionary, indexed_dataset
from numpy.typing import NDArray

from fairseq_delib.errors import InputError, require
from fairseq_delib.text.dictionary import read_counts

SAMPLE_SENTENCES = 1000


@dataclass(frozen=True)
class Language:
    """One side of a data-bin. A published model often comes with only the dictionary."""

    path: Path
    dictionary: Dictionary
    counts: dict[str, int]
    lengths: NDArray[np.int_]  # of the training sentences, in pieces
    sample: list[list[str]]  # some of them, from all over the corpus

    @staticmethod
    def read(folder: Path, name: str, other: str) -> "Language":
        path = folder / f"dict.{name}.txt"
        require(path.is_file(), f"{folder} has no {path.name}: name the languages with -s and -t")
        counts, dictionary = read_counts(path), Dictionary.load(str(path))
        for pair in (f"{name}-{other}", f"{other}-{name}"):
            prefix = str(folder / f"train.{pair}.{name}")
            try:
                if text := _binarised(prefix, dictionary):
                    rows = range(0, len(text), -(-len(text) // SAMPLE_SENTENCES))
                    sample = [[dictionary[x] for x in text[row][:-1].tolist()] for row in rows]
                    return Language(path, dictionary, counts, np.asarray(text.sizes) - 1, sample)
            except (ValueError, AssertionError, struct.error):
                raise InputError(f"{prefix}.bin or .idx is damaged") from None
        return Language(path, dictionary, counts, np.zeros(0, int), [])


def _binarised(prefix: str, dictionary: Dictionary) -> Any:
    """None if there are no such files."""
    form = indexed_dataset.infer_dataset_impl(prefix)
    form = "lazy" if form == "cached" else form  # The same files, read without a prefetch.
    return indexed_dataset.make_dataset(prefix, form, fix_lua_indexing=True, dictionary=dictionary)
