"""`-o FILE`, which never destroys an input or, on failure, an earlier result."""

import argparse
import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from fairseq_delib.errors import require
from fairseq_delib.folder import FILES, PACKED_CODES
from fairseq_delib.text.files import STANDARD_INPUT, replacing


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: standard output"
    )


def protect_inputs(output: Path, inputs: Iterable[str | Path | None]) -> None:
    for name in filter(None, inputs):
        path = Path("/dev/stdin" if name == STANDARD_INPUT else name)
        same = output.is_file() and path.exists() and output.samefile(path)
        require(not same, f"-o {output} would overwrite the input")


@contextmanager
def writer(args: argparse.Namespace, inputs: Iterable[str | None]) -> Iterator[IO[str]]:
    """For a command with `add_model` and `add_output`."""
    output = args.output
    if output is None or str(output) in ("-", "/dev/stdout"):
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
        yield sys.stdout
        return
    models = [folder / name for folder in args.folders for name in (*FILES, *PACKED_CODES)]
    protect_inputs(output, [*inputs, *models])
    opener: Any = gzip.open if output.suffix == ".gz" else open
    with (
        replacing(output) as partial,
        opener(partial, "wt", encoding="utf-8", newline="\n") as file,
    ):
        yield file
