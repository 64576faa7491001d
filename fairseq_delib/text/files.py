"""Reading lines of text, and writing files that appear whole or not at all."""

import gzip
import os
import re
import shutil
import sys
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fairseq_delib.errors import InputError, require

STANDARD_INPUT = "-"
DEFAULT_ENCODING = "utf-8"
MAX_LINE_CHARACTERS = 100_000

# No-break and thin spaces are typography, and stay. Control characters are taken for spaces.
_SPACES = re.compile(r"(?:[^\S\u00a0\u2009\u202f]|[\x00-\x1f\x7f-\x9f])+")
# Byte-order marks, and Unicode's noncharacters, which the tokeniser uses for itself.
_INVISIBLE = re.compile(r"[\ufeff\ufdd0-\ufdef]")
_UNDECODED = re.compile(r"[\x00\udc80-\udcff]")


def clean(text: str) -> str:
    """One spelling for text that reads the same: composed accents and single spaces."""
    return unicodedata.normalize("NFC", _SPACES.sub(" ", _INVISIBLE.sub("", text))).strip()


def name_of(path: str | Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def read_lines(path: str | Path, encoding: str = DEFAULT_ENCODING) -> Iterator[str]:
    """The cleaned lines of a plain or .gz file."""
    return map(clean, raw_lines(path, encoding))


def raw_lines(path: str | Path, encoding: str = DEFAULT_ENCODING) -> Iterator[str]:
    """Only a line feed ends a line."""
    name = name_of(path)
    advice = f"is not {encoding} text: save it as UTF-8, or name its --encoding"
    try:
        with _open_text(path, encoding) as file:
            lines = iter(lambda: file.readline(MAX_LINE_CHARACTERS + 2), "")
            for number, line in enumerate(lines, start=1):
                if _UNDECODED.search(line):
                    raise InputError(f"{name}, line {number}, {advice}")
                if number == 1 and line[-1] != "\n" and line.count("\r") > 1:
                    raise InputError(
                        f"{name} ends its lines with CR alone: save it with LF or CRLF"
                    )
                if len(line.rstrip("\r\n")) > MAX_LINE_CHARACTERS:
                    raise InputError(
                        f"{name}, line {number}, is over {MAX_LINE_CHARACTERS:,} characters long"
                    )
                yield line
    except UnicodeError:
        raise InputError(f"{name} {advice}") from None
    except LookupError:
        raise InputError(f"--encoding {encoding} is not a known encoding") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', 0) or error}") from None


def _open_text(path: str | Path, encoding: str) -> IO[str]:
    options = {"encoding": encoding, "errors": "surrogateescape", "newline": "\n"}
    if path == STANDARD_INPUT:
        return open(sys.stdin.fileno(), closefd=False, **options)  # type: ignore[call-overload]
    opener = gzip.open if str(path).endswith(".gz") else open
    return opener(path, "rt", **options)  # type: ignore[call-overload]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes `path`'s place if the block ends without an error."""
    require(path.parent.is_dir(), f"cannot write {path}: {path.parent} is not a folder")
    require(not path.is_dir(), f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():  # A device or a pipe must stay what it is.
        yield path
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A temporary folder that becomes `path`, which must be new or empty, if all goes well."""
    require_unused(path)
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.rename(path)  # This fails if something has been put there meanwhile.
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def require_unused(folder: Path) -> None:
    unused = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    require(unused, f"{folder} exists already: name a new or empty folder")


@contextmanager
def about(path: str | Path) -> Iterator[None]:
    """Put a file's name before the refusals of code that sees only its content."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")
