"""The flag of `timed_saves.py`, for programs that parse flags without importing the command."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import Any

from fairseq import options
from fairseq.dataclass import utils
from omegaconf import open_dict

from .patching import wrap

DEFAULT_MINUTES = 5.0


def minutes(text: str) -> float:
    if not float(text) >= 0:
        raise ArgumentTypeError(f"must be 0 or more, not {text}")
    return float(text)


def get_training_parser(stock: Callable[..., ArgumentParser], *args: Any, **kwargs: Any) -> Any:
    parser = stock(*args, **kwargs)
    parser.add_argument(
        "--save-interval-minutes",
        type=minutes,
        help="also save checkpoint_last.pt this often, without validating; 0 is never "
        f"(default: {DEFAULT_MINUTES:g} for fairseq-delib's tasks, 0 for others)",
    )
    return parser


def convert_namespace_to_omegaconf(stock: Callable[[Namespace], Any], args: Namespace) -> Any:
    """fairseq carries over only the flags that its own dataclasses declare."""
    cfg = stock(args)
    if getattr(args, "save_interval_minutes", None) is not None:
        with open_dict(cfg):
            cfg.checkpoint.save_interval_minutes = args.save_interval_minutes
    return cfg


def apply() -> None:
    wrap(options, "get_training_parser", get_training_parser)
    wrap(utils, "convert_namespace_to_omegaconf", convert_namespace_to_omegaconf)
