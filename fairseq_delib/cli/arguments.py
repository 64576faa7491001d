"""Flags and value types that several subcommands share."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

import fairseq_delib
from fairseq_delib.errors import InputError, require
from fairseq_delib.folder import Manifest
from fairseq_delib.text.files import DEFAULT_ENCODING

if TYPE_CHECKING:
    from fairseq_delib.hub import Translator


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def minutes(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0")
    return float(text)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", default=DEFAULT_ENCODING, help="of the text that is read (default: utf-8)"
    )


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def model_folder(text: str) -> Path:
    try:
        Manifest.read(Path(text))
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return Path(text)


def require_usable(out: Path) -> None:
    """Of a folder to train in."""
    require(out.is_dir() or not out.exists(), f"--out {out} is not a folder")
    require(":" not in str(out), "fairseq cannot work in a folder with a colon in its path")


def add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", nargs="+", type=model_folder, metavar="DIR", help="a model, or an ensemble")
    add("--passes", type=count, metavar="N", help="1 uses only the first pass")
    add("--device", help="such as cpu or cuda:1 (default: a GPU if there is one)")
    add(
        "--precision",
        choices=["fp32", "int8"],
        default="fp32",
        help="int8 speeds up a large model on a CPU",
    )


def load_model(args: argparse.Namespace) -> "Translator":
    """For a command with `add_model`."""
    return fairseq_delib.load(*args.folders, device=args.device, precision=args.precision)
