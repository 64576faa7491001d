"""Share the user's fairseq flags between the stages, and check them before any work."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NoReturn

from fairseq import options
from fairseq.models import ARCH_MODEL_REGISTRY

import fairseq_delib.tasks  # noqa: F401 (registers our flags)
from fairseq_delib.criterions.lower_bound import LowerBoundConfig
from fairseq_delib.errors import InputError, require
from fairseq_delib.models.config import flag

# These tie the stages and the model folder together.
RESERVED = {
    "--arch": "choose the model with --preset",
    "-a": "choose the model with --preset",
    "--criterion": "each stage has its own",
    "--task": "it must be deliberation",
    "--save-dir": "choose the folder with --out",
    "--warm-start": "start from a model folder with --from",
    "--draft-lang": "give another system's outputs with --drafts",
    "--draft-weight": "give it to translate, or set it in the folder's model.json",
    "--max-epoch": "limit a run with --max-minutes, or with --max-update after --",
    "--no-save": "the model is made from the best checkpoint",
    "--disable-validation": "the model is made from the best checkpoint",
}
# A run may continue with other values of the flags that begin with these.
STOPPING_POINTS = ("--max-update", "--stop-time-hours")
BOOKKEEPING = ("--log-", "--tensorboard-", "--save-interval", "--keep-")
HARDWARE = ("--cpu",)
SECOND_STAGE_ONLY = {"--draft-order", *(flag(item.name) for item in fields(LowerBoundConfig))} - {
    "--label-smoothing",
    "--sentence-avg",
}


def for_stage(flags: Sequence[str], index: int) -> list[str]:
    """`flags`, less those that only two passes know if this is the first stage."""
    kept, keeping = [], True
    for word in flags:
        name = word.partition("=")[0]
        require(name not in RESERVED, f"{name} cannot be set after --: {RESERVED.get(name)}")
        if word.startswith("--"):
            keeping = index > 0 or name not in SECOND_STAGE_ONLY
        if keeping:
            kept.append(word)
    return kept


def by_name(flags: Sequence[str]) -> dict[str, str]:
    """The value of each flag that a run must keep from start to end."""
    values: dict[str, list[str]] = {}
    current: list[str] = []
    for word in flags:
        if re.match("--?[a-z]", word):
            name, *current = word.split("=", 1)
            values[name] = current
        else:
            current.append(word)
    free = (*STOPPING_POINTS, *BOOKKEEPING, *HARDWARE)
    return {name: " ".join(words) for name, words in values.items() if not name.startswith(free)}


def parse(flags: list[str]) -> argparse.Namespace:
    """Raises `InputError` if fairseq-train would reject these flags."""

    def refuse(message: str) -> NoReturn:
        raise InputError(f"in the flags after --, {message}")

    parser: Any = options.get_training_parser()
    parser.error, parser.allow_abbrev = refuse, False  # An abbreviation would get past RESERVED.
    args: argparse.Namespace = options.parse_args_and_arch(parser, flags)
    config = ARCH_MODEL_REGISTRY[args.arch].config_type
    if "warm_start" not in args:
        config.resolve(config.given(vars(args)))
    if args.criterion == "deliberation_lower_bound":
        LowerBoundConfig.from_namespace(args).check()
    return args
