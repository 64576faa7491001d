"""Reading the files to score, and noticing those whose score would mislead."""

import json
import re
from collections.abc import Sequence

from fairseq_delib.errors import InputError, require
from fairseq_delib.evaluation.metric import Lines
from fairseq_delib.text.files import DEFAULT_ENCODING, STANDARD_INPUT, name_of, read_lines

# By now, tabs are spaces.
_FAIRSEQ_HYPOTHESIS = re.compile(r"[HD]-\d+ -?\d+\.\d{4}")
_FAIRSEQ_LABEL = re.compile(r"[STHD]-\d+( |$)")
_NBEST_ENTRY = re.compile(r"\d+ ?\|\|\|")
_MARKUP = re.compile(r"<(\?xml|tmx|refset|tstset|srcset|seg)[ >]")


def read_aligned(paths: Sequence[str], encoding: str = DEFAULT_ENCODING) -> list[list[str]]:
    """The lines of each file, if all are plain text and have the same number of lines."""
    require(paths.count(STANDARD_INPUT) <= 1, "only one of the files can be standard input")
    texts = [_read_plain_text(path, encoding) for path in paths]
    if len(texts) == 1:  # Only the caller knows whether its last, blank lines count.
        return texts
    # Editors leave blank lines at the end. Where another file has text, they are translations.
    ends = [max(n for n, line in enumerate(lines, start=1) if line) for lines in texts]
    longest = ends.index(max(ends))
    for index, lines in enumerate(texts):
        if len(lines) < ends[longest]:
            one, other = sorted([index, longest])
            raise InputError(
                f"{name_of(paths[other])} has {_lines(len(texts[other]))} and "
                f"{name_of(paths[one])} has {len(texts[one]):,}: "
                "line n of one must go with line n of the other"
            )
    return [lines[: ends[longest]] for lines in texts]


def has_subword_marks(lines: Lines) -> bool:
    return sum("@@ " in line or "\u2581" in line for line in lines) > len(lines) / 10


def is_tokenised(lines: Lines) -> bool:
    return sum(line.endswith(" .") for line in lines) > len(lines) / 4


def is_moses_escaped(lines: Lines) -> bool:
    """A stray `&apos;` among real apostrophes is only text from a web page."""
    return sum("&apos;" in line for line in lines) > sum("'" in x or "’" in x for x in lines)


def _read_plain_text(path: str, encoding: str) -> list[str]:
    lines = list(read_lines(path, encoding))
    require(any(lines), f"{name_of(path)} has no text")
    if kind := _other_kind([line for line in lines if line]):
        raise InputError(f"{name_of(path)} is {kind}")
    return lines


def _other_kind(lines: Lines) -> str | None:
    """What the file is and what to do about it, unless it is plain text."""
    labelled = sum(1 for line in lines if _FAIRSEQ_LABEL.match(line))
    if labelled > max(1, len(lines) / 2) or any(map(_FAIRSEQ_HYPOTHESIS.match, lines)):
        return (
            "a fairseq log, not plain text: take its translations, in order, "
            "with grep ^D- | sort -t- -k2,2n | cut -f3"
        )
    if (_is_json(lines[0]) and _is_json(lines[-1])) or _is_json("".join(lines)):
        return "JSON, not plain text: give one sentence a line, as translate --format text does"
    if all(map(_NBEST_ENTRY.match, lines)):
        return "an n-best list, not plain text: give one hypothesis for each sentence"
    if _MARKUP.match(lines[0]):
        return "XML or SGML, not plain text: give one sentence a line, without the tags"
    return None


def _is_json(text: str) -> bool:
    """Lines such as [1] and "Yes" are valid JSON too, but count as sentences."""
    if not text.startswith(("{", "[")) or '"' not in text:
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _lines(count: int) -> str:
    return "1 line" if count == 1 else f"{count:,} lines"
