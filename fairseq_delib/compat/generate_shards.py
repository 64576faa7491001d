"""`fairseq-generate --num-shards N --shard-id I` decodes its share, and writes a whole file.

fairseq ignores both flags, so every job decodes everything. It writes `--results-path` in place, so
jobs overwrite each other, and a failed one destroys the earlier result.
"""

import copy
import os
from collections.abc import Callable
from contextlib import redirect_stdout
from traceback import extract_tb
from typing import Any

from fairseq_cli import generate

from .errors import RefusalError
from .patching import as_config, wrap
from .whole_files import replacing


def main(stock: Callable[[Any], Any], cfg: Any) -> Any:
    cfg = copy.deepcopy(as_config(cfg))  # The caller may use its own again.
    count, index = cfg.dataset.num_shards, cfg.dataset.shard_id
    if not 0 <= index < count:
        raise RefusalError(f"--shard-id {index} must be 0 or more, and below --num-shards {count}")
    name = f"generate-{cfg.dataset.gen_subset}"
    if count > 1:
        name += f"-shard{index}-of-{count}"  # So that two ways to divide a set are never mixed.
        cfg.distributed_training.distributed_world_size = count
        cfg.distributed_training.distributed_rank = index

    folder, cfg.common_eval.results_path = cfg.common_eval.results_path, None
    if folder is None:
        return _decode(stock, cfg)
    os.makedirs(folder, exist_ok=True)
    with (
        replacing(os.path.join(folder, f"{name}.txt")) as unfinished,
        open(unfinished, "w", buffering=1, encoding="utf-8") as file,
        redirect_stdout(file),
    ):
        return _decode(stock, cfg)


def _decode(stock: Callable[[Any], Any], cfg: Any) -> Any:
    try:
        return stock(cfg)
    except ZeroDivisionError as error:
        # With fewer batches than shards, some have none, and fairseq divides by their time.
        in_summary = extract_tb(error.__traceback__)[-1].filename == generate.__file__
        if not in_summary or cfg.dataset.num_shards == 1:
            raise
        return None


def apply() -> None:
    wrap(generate, "main", main)
