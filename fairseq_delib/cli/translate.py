"""Translate text, one line for each line."""

import argparse
import json
import queue
import sys
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from fairseq_delib.cli.arguments import add_encoding, add_model, count, load_model, share
from fairseq_delib.cli.output import add_output, writer
from fairseq_delib.errors import require
from fairseq_delib.text.corpus import Pair, side_by_side
from fairseq_delib.text.files import STANDARD_INPUT, read_lines

if TYPE_CHECKING:
    from fairseq_delib.results import Deliberation

MOST_WAITING_LINES = 2000
OPTIONS = ("beam", "draft_beam", "draft_weight", "passes", "nbest")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("-i", "--input", default=STANDARD_INPUT, metavar="FILE", help="default: standard input")
    add_output(parser)
    add("--beam", type=count, metavar="N", help="beam of the last pass")
    add("--draft-beam", type=count, metavar="N", help="beam of the pass before it")
    add("--draft-weight", type=share, metavar="W", help="weight of the first pass's advice")
    add("--drafts", metavar="FILE", help="another system's output, for the second pass to polish")
    add("--format", choices=["text", "jsonl"], default="text", help="jsonl adds drafts and scores")
    add("--nbest", type=count, default=0, metavar="N", help="jsonl: add the N best candidates")
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    require(args.format == "jsonl" or not args.nbest, "--nbest needs --format jsonl")
    from_file = args.input != STANDARD_INPUT
    paths = [args.input] if args.drafts is None else [args.input, args.drafts]
    require(paths.count(STANDARD_INPUT) < 2, "only one of -i and --drafts can be standard input")
    for path in paths:
        exists = path == STANDARD_INPUT or Path(path).exists()
        require(exists, f"cannot read {path}: there is no such file")
    total = None
    if all(path != STANDARD_INPUT and Path(path).is_file() for path in paths):
        total = sum(1 for _ in _rows(args))  # Find a bad line before translating any.

    with writer(args, paths) as output:
        translator = load_model(args)

        def deliberate(rows: list[Pair]) -> list["Deliberation"]:
            drafts = None if args.drafts is None else [draft for _, draft in rows]
            options = {name: getattr(args, name) for name in OPTIONS}
            return translator.deliberate([line for line, _ in rows], drafts=drafts, **options)

        deliberate([])  # Refuse wrong options before waiting for input.
        if args.drafts and translator.keeps_drafts:
            print(
                "Polishing lost on this model's validation text, so the drafts are kept.",
                file=sys.stderr,
            )
        with tqdm(total=total, unit=" lines", disable=None if from_file else True) as progress:
            for rows in _as_they_arrive(_rows(args)):
                for result in deliberate(rows):
                    print(_row(result) if args.format == "jsonl" else result.output, file=output)
                output.flush()
                progress.update(len(rows))


def _rows(args: argparse.Namespace) -> Iterator[Pair]:
    """Each line, with its draft if there are any."""
    lines = read_lines(args.input, args.encoding)
    if args.drafts is None:
        return ((line, "") for line in lines)
    return side_by_side(lines, read_lines(args.drafts, args.encoding), (args.input, args.drafts))


def _row(result: "Deliberation") -> str:
    row = asdict(result)
    if not result.nbest:
        del row["nbest"]
    return json.dumps(row, ensure_ascii=False)


def _as_they_arrive(lines: Iterator[Pair]) -> Iterator[list[Pair]]:
    """Whatever lines are waiting, so that typing is answered at once and a file goes in batches."""
    waiting: queue.Queue[Pair | BaseException] = queue.Queue(MOST_WAITING_LINES)

    def read() -> None:
        try:
            for line in lines:
                waiting.put(line)
            waiting.put(StopIteration())
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        items = [waiting.get()]
        items += [waiting.get() for _ in range(waiting.qsize())]
        yield [item for item in items if isinstance(item, tuple)]
        if isinstance(items[-1], StopIteration):
            return
        if isinstance(items[-1], BaseException):
            raise items[-1]
