"""NaN stops a run of our tasks in one line, before it can reach a checkpoint.

fairseq checks gradients only. Weights that an update has just spoiled are saved over the last
checkpoint, and a NaN validation loss makes it forget the best score.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from fairseq.trainer import Trainer
from fairseq_cli import train
from torch import Tensor

from .errors import RefusalError
from .patching import is_ours, wrap

# Weights this large are still finite, but their products overflow in the next update.
RUINED_WEIGHT = 1e9


def train_step(stock: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    with _explaining_nan(trainer):
        return stock(trainer, *args, **kwargs)


def clip_grad_norm(stock: Callable[..., Tensor], trainer: Any, clip_norm: float) -> Tensor:
    if not is_ours(trainer.task):
        return stock(trainer, clip_norm)
    try:
        norm = stock(trainer, clip_norm)
    except FloatingPointError:
        _stop(trainer, "the gradient overflows fp16 even at --min-loss-scale")
    # Under --amp, fairseq answers an overflow by lowering the loss scale.
    if not trainer.cfg.common.amp and not math.isfinite(norm):
        _stop(trainer, f"the gradient's norm is {float(norm)}")
    return norm


def validate(
    stock: Callable[..., list[float]], cfg: Any, trainer: Any, *args: Any, **kwargs: Any
) -> list[float]:
    with _explaining_nan(trainer):
        scores = stock(cfg, trainer, *args, **kwargs)
    if is_ours(trainer.task) and not math.isfinite(scores[0]):
        _stop(trainer, f"the validation {cfg.checkpoint.best_checkpoint_metric} is {scores[0]}")
    return scores


def save_checkpoint(stock: Callable[..., None], trainer: Any, *args: Any, **kwargs: Any) -> None:
    if is_ours(trainer.task) and not _largest_weight(trainer)[1] < RUINED_WEIGHT:
        _stop(trainer, "the weights are out of range")
    stock(trainer, *args, **kwargs)


@contextmanager
def _explaining_nan(trainer: Any) -> Iterator[None]:
    """A search for drafts, or for validation BLEU, meets NaN before the loss does."""
    try:
        yield
    except ValueError as error:
        if is_ours(trainer.task) and "scores are NaN" in str(error):
            _stop(trainer, "the model's scores are NaN")
        raise


def _stop(trainer: Any, symptom: str) -> NoReturn:
    name, size = _largest_weight(trainer)
    remedy = "a lower --lr or --clip-norm"
    if trainer.cfg.common.fp16 or trainer.cfg.common.amp:
        remedy += ", or with --precision bf16 in place of fp16"
    raise RefusalError(
        f"training diverged after {trainer.get_num_updates()} updates, at a learning rate of "
        f"{trainer.get_lr():.3g}: {symptom}, and {name} has reached {size:.3g}. "
        f"No checkpoint was overwritten: resume with {remedy}"
    )


def _largest_weight(trainer: Any) -> tuple[str, float]:
    """The parameter with the largest value, or the first that is not finite, and that value."""
    weights = trainer.get_model().named_parameters()
    sizes = [(name, float(weight.detach().abs().max())) for name, weight in weights]
    return max(sizes, key=lambda entry: math.inf if math.isnan(entry[1]) else entry[1])


def apply() -> None:
    wrap(Trainer, "train_step", train_step)
    wrap(Trainer, "clip_grad_norm", clip_grad_norm)
    wrap(Trainer, "save_checkpoint", save_checkpoint)
    wrap(train, "validate", validate)
