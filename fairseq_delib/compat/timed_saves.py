"""`--save-interval-minutes` keeps `checkpoint_last.pt` recent, however long an epoch takes.

fairseq saves by epochs or updates only, and validates each time. A timed save does not validate, so
it changes nothing about the run: the same weights and the same best checkpoint come out.
"""

import os
from collections.abc import Callable
from typing import Any

from fairseq import checkpoint_utils
from fairseq_cli import train

from .patching import is_ours, wrap
from .timed_saves_flag import DEFAULT_MINUTES


def validate_and_save(
    stock: Callable[..., Any],
    cfg: Any,
    trainer: Any,
    task: Any,
    epoch_itr: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Runs after every update."""
    losses, stopping = stock(cfg, trainer, task, epoch_itr, *args, **kwargs)
    # Workers average this clock in each update, so they all decide alike.
    now = trainer.cumulative_training_time()
    last = getattr(trainer, "last_timed_save", trainer._previous_training_time)
    if not stopping and 0 < _interval(cfg.checkpoint, task) <= now - last:
        trainer.last_timed_save = now
        _save_last(trainer, epoch_itr, losses[0])
    return losses, stopping


def _interval(saving: Any, task: Any) -> float:
    """In seconds, or 0 for never."""
    if saving.no_save or saving.no_last_checkpoints:
        return 0
    return 60 * saving.get("save_interval_minutes", DEFAULT_MINUTES if is_ours(task) else 0)


def _save_last(trainer: Any, epoch_itr: Any, loss: float | None) -> None:
    state = {"train_iterator": epoch_itr.state_dict(), "val_loss": loss, "timed": True}
    if hasattr(checkpoint_utils.save_checkpoint, "best"):
        state["best"] = checkpoint_utils.save_checkpoint.best
    trainer.consolidate_optimizer()
    if (
        trainer.should_save_checkpoint_on_current_rank
        or trainer.always_call_state_dict_during_save_checkpoint
    ):
        name = f"checkpoint_last{trainer.checkpoint_suffix}.pt"
        trainer.save_checkpoint(os.path.join(trainer.cfg.checkpoint.save_dir, name), state)


def apply() -> None:
    wrap(train, "validate_and_save", validate_and_save)
