"""From a caller's lines to the segments that a model reads, and from their results back."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain, islice, starmap
from typing import NamedTuple

from fairseq_delib.batch_work import BatchWork, Job
from fairseq_delib.errors import InputError
from fairseq_delib.ops.cores import Result
from fairseq_delib.text.codec import Codec, Segment
from fairseq_delib.text.corpus import side_by_side
from fairseq_delib.text.files import MAX_LINE_CHARACTERS, clean

logger = logging.getLogger(__name__)

WINDOW_LINES = 2000  # how many lines are sorted by length and held in memory at once


class Line(NamedTuple):
    text: str
    draft: str | None = None


def read(lines: Iterable[str], drafts: Iterable[str] | None = None) -> Iterator[Line]:
    if drafts is None:
        return map(Line, cleaned(lines))
    return starmap(Line, side_by_side(cleaned(lines), cleaned(drafts), ("`lines`", "`drafts`")))


def by_line(
    work: BatchWork, lines: Iterable[Line], job: Job[Segment, Result]
) -> Iterator[tuple[Line, list[Result]]]:
    """Each line, with the result of `job` for each of its segments."""
    remaining = iter(lines)
    while window := list(islice(remaining, WINDOW_LINES)):
        parts = [work.loaded.codec.segments(*line) for line in window]
        segments = list(chain(*parts))
        results = iter(work.run(job, segments, segments))
        for line, own in zip(window, parts, strict=True):
            if own and own[0].unread:
                message = "left out the last %d subwords of the line that begins %r"
                logger.warning(message, own[0].unread, line.text[:40])
            if line.text and not own:
                logger.warning("too long to polish, so its draft is kept: %r", line.text[:40])
            yield line, list(islice(results, len(own)))


def whole_segments(codec: Codec, lines: Iterable[str]) -> list[Segment]:
    """One for each line, since a given target cannot be cut to match its source's parts."""
    return [codec.segment(line) for line in cleaned(lines)]


def cleaned(lines: Iterable[str]) -> Iterator[str]:
    if isinstance(lines, str):
        raise TypeError("expected a list of lines, not one string")
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"line {number} is over {MAX_LINE_CHARACTERS:,} characters long")
        yield clean(line)
