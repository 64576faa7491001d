"""A run keeps its place in the epoch when it resumes, whatever its new batches are.

fairseq saves how many batches each worker has had. With twice the workers, that skips as much text
again as the run has read, or lies past the epoch's end.
"""

from collections.abc import Callable
from typing import Any

from fairseq import checkpoint_utils
from fairseq.data.iterators import EpochBatchIterator

from .patching import wrap


def get_state(stock: Callable[[Any], dict[str, Any]], epochs: Any) -> dict[str, Any]:
    return {**stock(epochs), "batches": len(epochs)}


def set_state(stock: Callable[..., None], epochs: Any, state_dict: dict[str, Any]) -> None:
    if (done := state_dict.get("iterations_in_epoch")) and "batches" in state_dict:
        done = done * len(epochs) // state_dict["batches"]
        state_dict = {**state_dict, "iterations_in_epoch": done}
    stock(epochs, state_dict)


def load_checkpoint(stock: Callable[..., Any], cfg: Any, trainer: Any, **kwargs: Any) -> Any:
    """Go back to where an update starts. From elsewhere, fairseq never sees the epoch end."""
    extra_state, epochs = stock(cfg, trainer, **kwargs)
    if isinstance(epochs, EpochBatchIterator) and (done := epochs.iterations_in_epoch):
        by_epoch = trainer.cfg.optimization.update_freq
        size = by_epoch[min(epochs.epoch, len(by_epoch)) - 1]
        last = len(epochs) - 1 - size if epochs.skip_remainder_batch else done
        if (start := max(min(done, last), 0) // size * size) != done:
            place = {"iterations_in_epoch": start, "batches": len(epochs)}
            epochs.load_state_dict(extra_state["train_iterator"] | place)
    return extra_state, epochs


def get_iterator_for_epoch(
    stock: Callable[..., Any], epochs: Any, *args: Any, **kwargs: Any
) -> Any:
    """Under --skip-remainder-batch, fairseq ends an epoch at the number of batches still left."""
    if not epochs.skip_remainder_batch:
        return stock(epochs, *args, **kwargs)
    epochs.skip_remainder_batch = False
    batches = stock(epochs, *args, **kwargs)
    epochs.skip_remainder_batch = True
    return batches if batches is None else batches.take(len(batches) - 1)


def apply() -> None:
    wrap(EpochBatchIterator, "state_dict", get_state)
    wrap(EpochBatchIterator, "load_state_dict", set_state)
    wrap(EpochBatchIterator, "_get_iterator_for_epoch", get_iterator_for_epoch)
    wrap(checkpoint_utils, "load_checkpoint", load_checkpoint)
