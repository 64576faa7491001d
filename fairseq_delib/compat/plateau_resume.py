"""`reduce_lr_on_plateau` resumes exactly.

fairseq saves an epoch's checkpoint before it shows the schedule that epoch's validation loss, and
does not save the count of bad epochs. So a resumed run would miss a cut in the rate.
"""

from collections.abc import Callable
from typing import Any

from fairseq import checkpoint_utils
from fairseq.optim.lr_scheduler.reduce_lr_on_plateau import ReduceLROnPlateauLRSchedule

from .patching import wrap


def load_checkpoint(stock: Callable[..., Any], cfg: Any, trainer: Any, **kwargs: Any) -> Any:
    extra_state, epochs = stock(cfg, trainer, **kwargs)
    resumed = trainer.get_num_updates() > 0 and not cfg.reset_lr_scheduler
    if resumed and isinstance(trainer.lr_scheduler, ReduceLROnPlateauLRSchedule):
        position = extra_state["train_iterator"]
        if position["iterations_in_epoch"] == 0:
            trainer.lr_step(position["epoch"] - 1, extra_state.get("val_loss"))
    return extra_state, epochs


def get_state(stock: Callable[[Any], dict[str, Any]], schedule: Any) -> dict[str, Any]:
    return {**stock(schedule), "num_bad_epochs": schedule.lr_scheduler.num_bad_epochs}


def set_state(stock: Callable[..., None], schedule: Any, state_dict: dict[str, Any]) -> None:
    stock(schedule, state_dict)
    schedule.lr_scheduler.num_bad_epochs = state_dict.get("num_bad_epochs", 0)


def apply() -> None:
    wrap(checkpoint_utils, "load_checkpoint", load_checkpoint)
    wrap(ReduceLROnPlateauLRSchedule, "state_dict", get_state)
    wrap(ReduceLROnPlateauLRSchedule, "load_state_dict", set_state)
