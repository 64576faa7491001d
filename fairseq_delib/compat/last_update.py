"""With several workers and `--update-freq`, an epoch's last update is weighted like any other.

A worker that runs out of batches is given a dummy. If that is its last batch of the update, fairseq
keeps the gradients of its real batches but forgets their size, so the update is too large.
"""

from collections.abc import Callable
from typing import Any

from fairseq.trainer import Trainer

from .patching import is_ours, wrap


def train_step(
    stock: Callable[..., Any], trainer: Any, samples: list[Any], *args: Any, **kwargs: Any
) -> Any:
    """Workers meet once an update, so they need not have as many batches. Sharded ones must."""
    real = [sample for sample in samples if sample is not None and len(sample)]
    if real and not trainer.is_fsdp and is_ours(trainer.task):
        samples = real
    return stock(trainer, samples, *args, **kwargs)


def apply() -> None:
    wrap(Trainer, "train_step", train_step)
