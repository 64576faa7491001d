"""`--dataset-impl cached` data trains. fairseq asks for a batch before it fills the cache."""

from collections.abc import Callable
from typing import Any

from fairseq.data.indexed_dataset import IndexedCachedDataset, IndexedDataset
from torch import Tensor

from .patching import wrap


def get_sentence(stock: Callable[[Any, int], Tensor], dataset: Any, i: int) -> Tensor:
    read = stock if i in dataset.cache_index else IndexedDataset.__getitem__
    return read(dataset, i)


def apply() -> None:
    wrap(IndexedCachedDataset, "__getitem__", get_sentence)
