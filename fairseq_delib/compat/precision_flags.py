"""With our tasks, each of fairseq's precision flags works or is refused.

`--bf16` switches training to a TPU, and is ignored in decoding. On a CPU, `--amp` only switches off
the check for NaN, and `--fp16` crashes.
"""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import torch
from fairseq import options
from fairseq.tasks import TASK_REGISTRY
from fairseq.trainer import Trainer

from .errors import RefusalError
from .patching import is_ours, wrap


def parse_args_and_arch(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    flags = stock(*args, **kwargs)
    if hasattr(flags, "precision") and is_ours(TASK_REGISTRY.get(getattr(flags, "task", None))):
        _settle(flags)
    return flags


def _settle(flags: Namespace) -> None:
    if flags.bf16:
        raise RefusalError("--bf16 is fairseq's mode for TPUs: train with --precision bf16")
    on_cpu = flags.cpu or not torch.cuda.is_available()
    if flags.amp and on_cpu:
        raise RefusalError("--amp needs a GPU: on a CPU, train with --precision bf16")
    if flags.fp16 or flags.amp:
        if flags.precision == "bf16":
            raise RefusalError("--precision bf16 cannot be combined with --fp16 or --amp")
        flags.precision = "fp32"  # That is, no autocast of ours, which "auto" might choose.
        flags.fp16_no_flatten_grads |= on_cpu  # fairseq flattens them on a GPU only.


def train_step(stock: Callable[..., Any], trainer: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return stock(trainer, *args, **kwargs)
    except (AssertionError, RuntimeError) as error:
        # To skip an update that overflowed, fairseq puts a zero on the GPU.
        if trainer.cuda or not isinstance(error.__context__, OverflowError):
            raise
        return None


def apply() -> None:
    wrap(options, "parse_args_and_arch", parse_args_and_arch)
    wrap(Trainer, "train_step", train_step)
