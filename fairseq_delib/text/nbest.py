"""Moses n-best lists: `id ||| hypothesis ||| features ||| score`, with ids counting from 0."""

import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from fairseq_delib.errors import InputError
from fairseq_delib.text.files import DEFAULT_ENCODING, clean, raw_lines

MAX_HYPOTHESES = 10_000  # of one sentence

_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Entry(NamedTuple):
    sentence: int
    text: str  # as the list has it, but with composed accents, and nothing that could end a line
    score: float
    line: int


def read_lists(path: str | Path, encoding: str = DEFAULT_ENCODING) -> Iterator[list[Entry]]:
    """One sentence's entries at a time."""
    lines = enumerate(raw_lines(path, encoding), start=1)
    entries = (_parse(line, number, path) for number, line in lines if clean(line))
    previous = -1
    for sentence, group in groupby(entries, key=lambda entry: entry.sentence):
        found: list[Entry] = []
        for entry in group:
            if sentence < previous:
                raise _refusal(path, entry.line, f"id {sentence} comes after id {previous}")
            if len(found) == MAX_HYPOTHESES:
                raise _refusal(
                    path, entry.line, f"a sentence has over {MAX_HYPOTHESES:,} hypotheses"
                )
            found.append(entry)
        previous = sentence
        yield found


def _parse(line: str, number: int, path: str | Path) -> Entry:
    fields = line.split("|||")
    if len(fields) < 4:
        raise _refusal(path, number, "expected `id ||| hypothesis ||| features ||| score`")
    sentence, score = clean(fields[0]), clean(fields[3])
    if not (sentence.isascii() and sentence.isdecimal() and len(sentence) < 12):
        raise _refusal(path, number, f"the id {sentence[:20]!r} is not a whole number")
    try:
        if math.isfinite(value := float(score)):
            text = unicodedata.normalize("NFC", _BREAKS.sub(" ", fields[1])).strip()
            return Entry(int(sentence), text, value, number)
    except ValueError:
        pass
    raise _refusal(path, number, f"the score {score[:20]!r} is not a number")


def _refusal(path: str | Path, number: int, problem: str) -> InputError:
    return InputError(f"{path}, line {number}: {problem}")
