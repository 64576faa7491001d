"""A run keeps its place in the epoch when it resumes with other workers or another batch size.

fairseq saves how many batches each worker has had. With twice the workers, that skips as much text
again as the run has read, or lies past the epoch's end.
"""

from collections.abc import Callable
from typing import Any

from fairseq.data.iterators import EpochBatchIterator

from .patching import wrap


def state_dict(stock: Callable[[Any], dict[str, Any]], epochs: Any) -> dict[str, Any]:
    return {**stock(epochs), "batches": len(epochs)}


def load_state_dict(stock: Callable[..., None], epochs: Any, state: dict[str, Any]) -> None:
    if (done := state.get("iterations_in_epoch")) and "batches" in state:
        state = {**state, "iterations_in_epoch": done * len(epochs) // state["batches"]}
    stock(epochs, state)


def apply() -> None:
    wrap(EpochBatchIterator, "state_dict", state_dict)
    wrap(EpochBatchIterator, "load_state_dict", load_state_dict)
