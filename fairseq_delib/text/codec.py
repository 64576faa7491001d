"""A model folder's way from a line of text to pieces, and back."""

import random
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from fairseq_delib.text import paragraphs, slots, typography
from fairseq_delib.text.corpus import Example
from fairseq_delib.text.pipeline import Pipeline
from fairseq_delib.text.subwords import Subwords
from fairseq_delib.text.tokeniser import as_source, detokenise, tokenise

MAX_PIECES = 250  # on either side of a training pair, and in a draft


@dataclass(frozen=True)
class TextSettings:
    usual_source: int  # pieces; a longer line is translated a sentence at a time
    longest_source: int  # pieces; a longer sentence is cut
    summarizes: bool = False  # reads only the start of a long line, and need not keep literals
    pipeline: Pipeline | None = None  # of a packed model, in place of our tokeniser and slots


@dataclass(frozen=True)
class Segment:
    """A line, or a part of one, that the model reads in one go."""

    pieces: list[str]
    hidden: dict[str, str]  # the text behind each slot
    keeps_literals: bool = True
    unread: int = 0  # pieces that were cut off the end
    draft: list[str] | None = None  # another system's output, for the second pass to read

    def text_of(self, output: list[str]) -> str:
        """The model's `output` for this segment, as ordinary text."""
        return slots.restore(detokenise(output), self.hidden, self.keeps_literals)


class Codec:
    def __init__(self, codes: str, vocabulary: Collection[str], settings: TextSettings) -> None:
        self.vocabulary, self.settings = frozenset(vocabulary), settings
        self.subwords = Subwords(codes, self.vocabulary)

    def segment(self, text: str) -> Segment:
        """All of `text`, uncut."""
        masked, literals = slots.mask(self._readable(text), self._is_known)
        return self._segment(masked, iter(literals))

    def _segment(self, masked: str, literals: Iterator[str]) -> Segment:
        with_slots, hidden = slots.assign(masked, literals)
        start, unread = self._start_of(self.subwords.pieces(with_slots))
        return Segment(start, hidden, not self.settings.summarizes, unread)

    def _start_of(self, pieces: list[str]) -> tuple[list[str], int]:
        """The pieces that the model reads, and how many it does not."""
        start = pieces[: self.settings.longest_source] if self.settings.summarizes else pieces
        return start, len(pieces) - len(start)

    def spelled(self, pieces: list[str]) -> str:
        """Roughly the text of some pieces, for a message."""
        return detokenise(pieces)

    def target_pieces(self, text: str, source: Segment) -> list[str]:
        """What the model would have to write for `source` to give `text`."""
        return self.subwords.pieces(slots.hide(text, source.hidden))

    def training_pair(
        self, texts: Example, rng: random.Random, practise: bool = True
    ) -> list[list[str]]:
        """Each text's pieces, uncut. Validation pairs go without `practise` at carrying slots."""
        hidden = slots.hide_in_pair((self._readable(texts[0]), *texts[1:]), rng, practise)
        return [self.subwords.pieces(text) for text in hidden]

    def segments(self, line: str, draft: str | None = None) -> list[Segment]:
        """None for a blank line, and one for most others."""
        if not line:
            return []
        if draft is not None:
            return self._with_draft(line, draft)
        masked, literals = slots.mask(self._readable(line), self._is_known)
        parts = [masked]
        if not self.settings.summarizes and not self._fits(self.settings.usual_source, masked):
            fits = partial(self._fits, self.settings.longest_source)
            sentences = paragraphs.sentences(masked)
            parts = [part for each in sentences for part in paragraphs.cut_to_fit(each, fits)]
        remaining = iter(literals)
        return [self._segment(part, remaining) for part in parts]

    def _with_draft(self, line: str, draft: str) -> list[Segment]:
        """A draft cannot be cut to match a line's parts, so a line that is too long gives none."""
        if not draft:
            return [replace(part, draft=[]) for part in self.segments(line)]
        whole = self.segment(line)
        pieces = self.target_pieces(draft, whole)
        fits = len(whole.pieces) <= self.settings.longest_source and len(pieces) <= MAX_PIECES
        return [replace(whole, draft=pieces)] if fits else []

    def _readable(self, source: str) -> str:
        return typography.respell(as_source(source), self._stand_ins)

    @cached_property
    def _stand_ins(self) -> dict[int, str]:
        return typography.stand_ins(self._has_known_characters)

    def _has_known_characters(self, text: str) -> bool:
        return self._is_known(text)

    def _is_known(self, text: str) -> bool:
        return self.vocabulary.issuperset("".join(tokenise(text)))

    def _fits(self, limit: int, masked: str) -> bool:
        return (
            masked.count(slots.MASK) <= len(slots.SLOTS)
            and len(self.subwords.pieces(masked)) <= limit
        )
