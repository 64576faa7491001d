"""`--grouped-shuffling` trains on every batch.

Stock fairseq drops those that do not fill a group: the same longest sentences in every epoch.
"""

from collections.abc import Callable
from typing import Any

from fairseq.data.iterators import EpochBatchIterator

from .patching import wrap


def ordered_batches(stock: Callable[..., Any], iterator: Any, *args: Any, **kwargs: Any) -> Any:
    if iterator.grouped_shuffling:
        batches = iterator.frozen_batches
        # fairseq gives an empty batch to a worker that has nothing to do.
        iterator._frozen_batches = (*batches, *[[]] * (-len(batches) % iterator.num_shards))
    return stock(iterator, *args, **kwargs)


def apply() -> None:
    wrap(EpochBatchIterator, "ordered_batches", ordered_batches)
