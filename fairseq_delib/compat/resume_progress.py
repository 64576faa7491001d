"""The same command, run again, takes up a run of our tasks exactly where it was.

In fairseq, a finished run makes one more update each time, `--patience` starts to count again, and
a folder that has lost `checkpoint_last.pt` is trained from scratch, over its best model. A run
that starts from another's model inherits its hours.
"""

import logging
import os
from collections.abc import Callable
from typing import Any

from fairseq import checkpoint_utils
from fairseq.trainer import Trainer
from fairseq_cli import train

from .patching import is_ours, wrap

logger = logging.getLogger("fairseq_cli.train")


def save_checkpoint(
    stock: Callable[..., None], trainer: Any, filename: str, extra_state: Any
) -> None:
    # fairseq keeps the count of validations without progress on that function.
    stock(trainer, filename, {**extra_state, "patience": dict(vars(train.should_stop_early))})


def load_checkpoint(stock: Callable[..., Any], cfg: Any, trainer: Any, **kwargs: Any) -> Any:
    if not is_ours(trainer.task):
        return stock(cfg, trainer, **kwargs)
    best = os.path.join(cfg.save_dir, f"checkpoint_best{trainer.checkpoint_suffix}.pt")
    if os.path.isfile(best):
        cfg.continue_once = best  # fairseq reads it only where there is no last checkpoint.
    extra_state, epochs = stock(cfg, trainer, **kwargs)

    resumed = trainer.get_num_updates() > 0
    if not resumed:  # fairseq would count a parent's hours towards --stop-time-hours.
        trainer._previous_training_time = 0
    patience = extra_state.get("patience", {}) if resumed and not cfg.reset_meters else {}
    train.should_stop_early.__dict__ = dict(patience)
    # After a timed save, the run still owes its last validation.
    if resumed and not extra_state.get("timed") and (limit := _limit_reached(trainer, patience)):
        logger.info(f"this run has already reached its {limit}: raise that to train further")
        trainer.cfg.optimization.max_epoch = -1  # the one limit that is checked before an update
    return extra_state, epochs


def _limit_reached(trainer: Any, patience: dict[str, Any]) -> str | None:
    limits = trainer.cfg.optimization
    progress = {
        "--max-update": (trainer.get_num_updates(), limits.max_update),
        "--stop-time-hours": (trainer._previous_training_time / 3600, limits.stop_time_hours),
        "--patience": (patience.get("num_runs", 0), trainer.cfg.checkpoint.patience),
    }
    return next((flag for flag, (done, limit) in progress.items() if 0 < limit <= done), None)


def apply() -> None:
    wrap(Trainer, "save_checkpoint", save_checkpoint)
    wrap(checkpoint_utils, "load_checkpoint", load_checkpoint)
