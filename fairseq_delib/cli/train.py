"""Train a model from two text files, a TSV file or a TMX memory. Flags after -- go to fairseq."""

import argparse
import time
from pathlib import Path

from fairseq_delib.cli.arguments import add_encoding, count, minutes, model_folder, require_usable
from fairseq_delib.errors import require
from fairseq_delib.text.cells import QUOTES
from fairseq_delib.training.presets import PRESETS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kinds = "SRC TGT with one sentence a line, or one TSV or .tmx file; any may be .gz"
    add("--train", nargs="+", required=True, metavar="FILE", help=kinds)
    add("--valid", nargs="+", metavar="FILE", help="likewise (default: pairs held out of --train)")
    outputs = "another system's outputs for --train and for any --valid, to learn to polish"
    add("--drafts", nargs="+", metavar="FILE", help=outputs)
    sides = ("SRC", "TGT")
    add("--languages", nargs=2, metavar=sides, help="in a TMX file or a TSV header, such as en fr")
    add("--columns", nargs=2, type=count, metavar=sides, help="of a TSV file, counted from 1")
    add("--quotes", choices=QUOTES, help="in a TSV file (default: text, unless that is doubtful)")
    add("--out", required=True, type=Path, metavar="DIR", help="the model folder to make")
    start = parser.add_mutually_exclusive_group().add_argument
    start("--preset", choices=PRESETS, help="the model (default: chosen for the text and hardware)")
    start("--from", dest="parent", type=model_folder, metavar="DIR", help="a model to fine-tune")
    add(
        "--passes",
        type=count,
        choices=[1, 2],
        help="default: 2 unless 1 is better, or as many as --from has",
    )
    add("--max-minutes", type=minutes, metavar="N", help="fit the whole run into this time")
    add("--workers", type=count, metavar="N", help="processes (default: one a GPU or core)")
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    from fairseq_delib.training.inputs import Reader

    started = time.monotonic()
    require_usable(args.out)
    require(not args.drafts or args.passes != 1, "--drafts needs a second pass: drop --passes 1")
    reader = Reader(args.encoding, args.columns, args.languages, args.quotes)
    train, valid = reader.splits(args.train, args.valid, args.drafts or ())

    # These import torch, which a mistake in the files should not wait for.
    from fairseq_delib.training.parent import Parent
    from fairseq_delib.training.run import Run
    from fairseq_delib.training.work import Work

    parent = Parent.open(args.parent) if args.parent else None
    passes = args.passes or (parent.passes if parent and not args.drafts else 2)
    if parent:
        parent.check(args.out, passes)
    Run(
        train=train,
        valid=valid,
        work=Work(args.out),
        parent=parent,
        preset=args.preset,
        passes=passes,
        insists=args.passes == 2,
        max_minutes=args.max_minutes,
        workers=args.workers,
        fairseq_flags=args.fairseq_flags,
        started=started,
    ).complete()
