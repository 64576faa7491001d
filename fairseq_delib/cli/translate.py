"""Translate text, one line for each line."""

import argparse
import json
import queue
import threading
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from fairseq_delib.cli.arguments import add_encoding, add_model, count, load_model
from fairseq_delib.cli.output import add_output, writer
from fairseq_delib.errors import require
from fairseq_delib.text.files import STANDARD_INPUT, read_lines

if TYPE_CHECKING:
    from fairseq_delib.results import Deliberation

MOST_WAITING_LINES = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    add = parser.add_argument
    add("-i", "--input", default=STANDARD_INPUT, metavar="FILE", help="default: standard input")
    add_output(parser)
    add("--beam", type=count, metavar="N", help="beam of the last pass")
    add("--draft-beam", type=count, metavar="N", help="beam of the pass before it")
    add("--format", choices=["text", "jsonl"], default="text", help="jsonl adds drafts and scores")
    add("--nbest", type=count, default=0, metavar="N", help="jsonl: add the N best candidates")
    add_encoding(parser)


def run(args: argparse.Namespace) -> None:
    require(args.format == "jsonl" or not args.nbest, "--nbest needs --format jsonl")
    from_file = args.input != STANDARD_INPUT
    total = None
    if from_file:
        require(Path(args.input).exists(), f"cannot read {args.input}: there is no such file")
    if from_file and Path(args.input).is_file():  # Find a bad line before translating any.
        total = sum(1 for _ in read_lines(args.input, args.encoding))

    with writer(args, [args.input]) as output:
        translator = load_model(args)
        options = {name: getattr(args, name) for name in ("beam", "draft_beam", "passes", "nbest")}
        translator.deliberate([], **options)  # Refuse wrong options before waiting for input.
        with tqdm(total=total, unit=" lines", disable=None if from_file else True) as progress:
            for lines in _as_they_arrive(read_lines(args.input, args.encoding)):
                for result in translator.deliberate(lines, **options):
                    print(_row(result) if args.format == "jsonl" else result.output, file=output)
                output.flush()
                progress.update(len(lines))


def _row(result: "Deliberation") -> str:
    row = asdict(result)
    if not result.nbest:
        del row["nbest"]
    return json.dumps(row, ensure_ascii=False)


def _as_they_arrive(lines: Iterator[str]) -> Iterator[list[str]]:
    """Whatever lines are waiting, so that typing is answered at once and a file goes in batches."""
    waiting: queue.Queue[str | BaseException] = queue.Queue(MOST_WAITING_LINES)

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
        yield [item for item in items if isinstance(item, str)]
        if isinstance(items[-1], StopIteration):
            return
        if isinstance(items[-1], BaseException):
            raise items[-1]
