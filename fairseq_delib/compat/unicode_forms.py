"""A byte-order mark, or accents saved as separate characters, do not turn a word into `<unk>`."""

import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from fairseq.data import Dictionary
from fairseq.file_chunker_utils import ChunkLineIterator

from .patching import wrap

MARK = "\N{BYTE ORDER MARK}"


def index(dictionary: Dictionary, sym: str) -> int:
    """A word that the dictionary has as it is written keeps its entry."""
    known = dictionary.indices
    if sym in known:
        return known[sym]
    composed, apart = (unicodedata.normalize(x, sym.removeprefix(MARK)) for x in ("NFC", "NFD"))
    return known.get(composed, known.get(apart, dictionary.unk_index))


def lines(stock: Callable[[Any], Iterator[str]], chunk: Any) -> Iterator[str]:
    """Keeps the mark out of a new dictionary. Files that were joined have one at each joint."""
    return (line.removeprefix(MARK) for line in stock(chunk))


def apply() -> None:
    Dictionary.index = index
    wrap(ChunkLineIterator, "__iter__", lines)
