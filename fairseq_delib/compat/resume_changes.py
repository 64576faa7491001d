"""A run of our tasks says what has changed since its checkpoint, and stops if that spoils it.

fairseq resumes on other data from its place in the old data, and under any model settings that keep
the weights' shapes, such as another `--source-order`. It then saves over the model.
"""

import hashlib
import logging
import re
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils, utils
from fairseq.trainer import Trainer

from .errors import RefusalError
from .patching import is_ours, wrap

logger = logging.getLogger("fairseq.trainer")

# Endings of the model's settings that its weights do not depend on.
FREE_SETTINGS = ("dropout", "dropout_out", "positions")
# The saved best score means nothing under others.
BEST_SCORE_SETTINGS = {"best_checkpoint_metric", "maximize_best_checkpoint_metric", "draft_lang"}


def load_checkpoint(
    stock: Callable[..., Any],
    trainer: Any,
    filename: str,
    reset_optimizer: bool = False,
    *args: Any,
    **kwargs: Any,
) -> Any:
    if is_ours(trainer.task) and trainer.is_data_parallel_master:
        trainer.data_digests = _data_digests(trainer.task, trainer.cfg.dataset)
        if Path(filename).is_file():
            saving = trainer.cfg.checkpoint
            afresh = reset_optimizer or saving.reset_dataloader or saving.reset_meters
            _compare(trainer, filename, continuing=not afresh)
    return stock(trainer, filename, reset_optimizer, *args, **kwargs)


def save_checkpoint(
    stock: Callable[..., None], trainer: Any, filename: str, extra_state: Any
) -> None:
    digests = {"data_digests": trainer.data_digests} if hasattr(trainer, "data_digests") else {}
    stock(trainer, filename, {**extra_state, **digests})


def _compare(trainer: Any, filename: str, continuing: bool) -> None:
    state = checkpoint_utils.load_checkpoint_to_cpu(filename)
    old, new = _flags(state["cfg"].model), _flags(trainer.cfg.model)
    changes = {
        name: f"--{name.replace('_', '-')} (was {old[name]}, is {new[name]})"
        for name in sorted(old.keys() & new.keys())
        if old[name] != new[name]
    }
    binding = _model_settings(trainer.get_model())
    if changed := [changes[name] for name in changes if name in binding]:
        raise RefusalError(
            f"{filename} is of a model that differs in {', '.join(changed)}: "
            "repeat its flags, or train the new model in another --save-dir"
        )
    if not continuing:
        return
    saved = state["extra_state"].get("data_digests", {})
    changed = [name for name, digest in saved.items() if trainer.data_digests.get(name) != digest]
    if changed := changed + [changes[name] for name in changes if name in BEST_SCORE_SETTINGS]:
        raise RefusalError(
            f"{filename} is of a run that differs in {', '.join(changed)}: to train its model "
            "further, name it with --finetune-from-model and choose another --save-dir"
        )
    if changes:
        logger.warning(f"resuming with changes to {', '.join(changes.values())}")


def _flags(model_cfg: Any) -> dict[str, Any]:
    """For our models, fairseq keeps the whole command line here."""
    return dict(model_cfg) if isinstance(model_cfg, Mapping) else vars(model_cfg)


def _model_settings(model: Any) -> set[str]:
    if not is_ours(model):
        return set()
    parser = ArgumentParser(add_help=False)
    model.add_args(parser)
    return {"arch"} | {x.dest for x in parser._actions if not x.dest.endswith(FREE_SETTINGS)}


def _data_digests(task: Any, dataset_cfg: Any) -> dict[str, str]:
    """By content, so that the data may move, as it does to a node's own disk."""
    source, target = task.cfg.source_lang, task.cfg.target_lang
    folders = [Path(folder) for folder in utils.split_paths(task.cfg.data)]

    def files_of(split_pattern: str) -> Iterator[Path]:
        for folder in folders:
            paths = sorted(folder.iterdir())
            forward, backward = (
                [x for x in paths if re.match(rf"{split_pattern}\.{pair}\.", x.name)]
                for pair in map(re.escape, [f"{source}-{target}", f"{target}-{source}"])
            )
            yield from forward or backward

    # fairseq joins train, train1 and so on. Only the first validation set chooses the best model.
    first_valid = re.escape(dataset_cfg.valid_subset.split(",")[0])
    files = {
        "the training data": files_of(re.escape(dataset_cfg.train_subset) + r"\d*"),
        "the validation data": files_of(
            r"valid\d*" if dataset_cfg.combine_valid_subsets else first_valid
        ),
        **getattr(task, "other_inputs", {}),
    }
    digests = {name: _digest(paths) for name, paths in files.items()}
    return {"the languages": f"{source}-{target}", **digests}


def _digest(paths: Iterable[Path]) -> str:
    whole = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()


def apply() -> None:
    wrap(Trainer, "load_checkpoint", load_checkpoint)
    wrap(Trainer, "save_checkpoint", save_checkpoint)
