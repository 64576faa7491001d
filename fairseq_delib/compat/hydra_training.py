"""`fairseq-hydra-train` refuses our models, and reports an error as other commands do.

Our models read their sizes from flags, so it would train one of the default size, and fail at the
first save. hydra prints any error by a call that Python 3.10 broke.
"""

import sys
from collections.abc import Callable
from typing import Any

from fairseq import models, utils
from fairseq_cli import train
from hydra._internal import utils as hydra_utils
from omegaconf import DictConfig

from .errors import RefusalError
from .patching import as_config, is_ours, wrap


def main(stock: Callable[[Any], None], cfg: Any) -> None:
    cfg = as_config(cfg)
    if isinstance(cfg.model, DictConfig):
        utils.import_user_module(cfg.common)
        name = cfg.model.get("_name")
        takes_flags_only = name not in models.MODEL_DATACLASS_REGISTRY
        if takes_flags_only and is_ours(models.ARCH_MODEL_REGISTRY.get(name)):
            raise RefusalError(f"{name} takes its settings as flags: train it with fairseq-train")
    stock(cfg)


def print_exception(etype: None, value: BaseException, tb: object) -> None:
    sys.excepthook(type(value), value, value.__traceback__)  # `tb` is only an imitation.


def apply() -> None:
    wrap(train, "main", main)
    vars(hydra_utils)["print_exception"] = print_exception
