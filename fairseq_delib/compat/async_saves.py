"""Our tasks refuse `--write-checkpoints-asynchronously`.

With it, fairseq writes in place, and only the first of a save's files, so `checkpoint_last.pt` and
`checkpoint_best.pt` go stale. Without iopath, it trains nothing and ends with status 0.
"""

from collections.abc import Callable
from typing import Any

from fairseq import utils
from fairseq.tasks import TASK_REGISTRY
from fairseq_cli import train

from .errors import RefusalError
from .patching import as_config, is_ours, wrap


def main(stock: Callable[[Any], None], cfg: Any) -> None:
    cfg = as_config(cfg)
    if cfg.checkpoint.write_checkpoints_asynchronously:
        utils.import_user_module(cfg.common)
        if is_ours(TASK_REGISTRY.get(getattr(cfg.task, "_name", None))):
            raise RefusalError(
                "--write-checkpoints-asynchronously would leave checkpoint_last.pt and "
                "checkpoint_best.pt out of date: take it out"
            )
    stock(cfg)


def apply() -> None:
    wrap(train, "main", main)
