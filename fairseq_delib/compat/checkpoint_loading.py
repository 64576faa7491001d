"""Checkpoints load with torch's safe loading on, and a file that is not one is named.

torch unpickles only the types on its list. fairseq also saves an `argparse.Namespace`, numpy values
(after `--eval-bleu`) and, in older releases, its meters. All are plain data.
"""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from fairseq import checkpoint_utils
from fairseq.logging import meters

from .checkpoint_settings import SettingError
from .errors import RefusalError
from .patching import wrap

CHECKPOINT_KEYS = {"model", "optimizer_history", "extra_state"}
# fairseq's users often set this to load any checkpoint at all. With the repairs, they need not.
UNSAFE_LOADING = "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"


def plain_data_types() -> list[Any]:
    """What may be unpickled. A pair gives the name under which another release saved it."""
    numbers = "?" + np.typecodes["AllInteger"] + np.typecodes["Float"]
    allowed: list[Any] = [Namespace, np.ndarray, np.dtype]
    allowed += {type(np.dtype(code)) for code in numbers}
    for example in (np.zeros(1), np.float64(0)):
        rebuild: Any = example.__reduce__()[0]
        for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
            allowed.append((rebuild, f"{module}.{rebuild.__name__}"))
    for meter in (meters.AverageMeter, meters.StopwatchMeter, meters.TimeMeter):
        allowed += [meter, (meter, f"fairseq.meters.{meter.__name__}")]
    return allowed


def load_checkpoint_to_cpu(
    stock: Callable[..., dict[str, Any]], path: str, *args: Any, **kwargs: Any
) -> dict[str, Any]:
    if UNSAFE_LOADING in os.environ and "fairseq_delib" in sys.modules:
        _refuse_if_faulty(path)
    try:
        return stock(path, *args, **kwargs)
    except SettingError as error:
        raise RefusalError(f"{path} is not loaded: {error}") from None
    except Exception:
        # A damaged file can raise almost any type of error, so look at the file, not at the error.
        _refuse_if_faulty(path)
        raise


def _refuse_if_faulty(path: str) -> None:
    if os.path.isfile(path) and (fault := find_fault(path)):
        raise RefusalError(f"{path} {fault}")


def find_fault(path: str) -> str | None:
    with open(path, "rb") as file:
        try:
            state = torch.load(file, map_location="meta", weights_only=True)
        except Exception as error:
            if refused := re.search(r"GLOBAL (\S+)", str(error)):
                return f"is not loaded: it holds a {refused[1]}, and unpickling that could run code"
            return "is truncated, or is not a checkpoint"
    if not isinstance(state, dict) or not state.keys() >= CHECKPOINT_KEYS:
        return "is a torch file, but not a fairseq checkpoint"
    return None


def apply() -> None:
    torch.serialization.add_safe_globals(plain_data_types())
    wrap(checkpoint_utils, "load_checkpoint_to_cpu", load_checkpoint_to_cpu)
