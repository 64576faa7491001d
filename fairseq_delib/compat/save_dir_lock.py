"""Two runs cannot share a `--save-dir`. In fairseq they overwrite each other's checkpoints."""

import errno
import fcntl
import logging
import os
from collections.abc import Callable
from typing import IO, Any

from fairseq.distributed.utils import is_master
from fairseq_cli import train

from .errors import RefusalError
from .patching import as_config, wrap

logger = logging.getLogger("fairseq_cli.train")


def main(stock: Callable[[Any], None], cfg: Any) -> None:
    cfg = as_config(cfg)
    saving = cfg.checkpoint
    if saving.no_save or not is_master(cfg.distributed_training):
        stock(cfg)
        return
    os.makedirs(saving.save_dir, exist_ok=True)
    with open(os.path.join(saving.save_dir, f".lock{saving.checkpoint_suffix}"), "a") as file:
        _lock(file, saving.save_dir)
        stock(cfg)


def _lock(file: IO[str], folder: str) -> None:
    """A POSIX lock ends with its process. `flock` would live on in a killed run's data loaders."""
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            raise RefusalError(
                f"another run is training in {folder}: wait for it, or choose another --save-dir"
            ) from None
        logger.warning(f"{folder} cannot be locked ({error.strerror}): start only one run in it")


def apply() -> None:
    wrap(train, "main", main)
