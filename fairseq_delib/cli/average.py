"""Average checkpoints of one training run into one checkpoint."""

import argparse
from pathlib import Path

from fairseq_delib.cli.output import protect_inputs
from fairseq_delib.errors import require


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoints", nargs="+", type=Path, metavar="CHECKPOINT")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE")


def run(args: argparse.Namespace) -> None:
    for path in args.checkpoints:
        require(path.is_file(), f"cannot read {path}: there is no such file")
    protect_inputs(args.output, args.checkpoints)

    from fairseq_delib.checkpoints import average, direction_of

    average(args.checkpoints).write(args.output, direction_of(args.checkpoints[0]))
