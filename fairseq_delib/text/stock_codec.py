"""The codec of a model that was trained with the stock commands, and so knows no slots."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from fairseq_delib.text import copying, slots
from fairseq_delib.text.codec import Codec, Segment, TextSettings
from fairseq_delib.text.copying import Copy
from fairseq_delib.text.corpus import Example
from fairseq_delib.text.dictionary import UNKNOWN
from fairseq_delib.text.pipeline import Side
from fairseq_delib.text.stock_subwords import SentencePiece


@dataclass(frozen=True, kw_only=True)
class StockSegment(Segment):
    target: Side
    copies: list[Copy]
    verbatim: str | None  # the source, if it has nothing to translate

    def text_of(self, output: list[str]) -> str:
        if self.verbatim is not None:
            return self.verbatim
        tokenised = self.target.subwords.join(copying.with_gaps(output))
        return copying.restore(tokenised, self.copies, self.target.detokenise)


class StockCodec(Codec):
    """The model reads what fairseq-interactive would give it. Literals are mended afterwards."""

    def __init__(self, source: Side, target: Side, settings: TextSettings) -> None:
        self.source, self.target, self.settings = source, target, settings
        self._alphabet = frozenset("".join(map(source.subwords.word_around, source.vocabulary)))

    def target_pieces(self, text: str, source: Segment) -> list[str]:
        return self.target.pieces(text)

    def training_pair(
        self, texts: Example, rng: random.Random, practise: bool = True
    ) -> list[list[str]]:
        return [self.source.pieces(self._readable(texts[0])), *map(self.target.pieces, texts[1:])]

    def spelled(self, pieces: list[str]) -> str:
        return self.source.subwords.join(pieces)

    def _segment(self, masked: str, literals: Iterator[str]) -> Segment:
        own = list(islice(literals, masked.count(slots.MASK)))
        text = slots.unmask(masked, own)
        pieces, copies = self.source.pieces(text), list(map(self._copy, own))
        if len(pieces) > self.settings.longest_source and not self.settings.summarizes:
            # A line is cut to fit with one character for each literal, so now each is unknown.
            pieces = self.source.pieces(masked)
            copies = [copy._replace(spellings=(copying.GAP,)) for copy in copies]
        only_literals = not masked.strip(f" {slots.MASK}") and all(x.required for x in copies)
        verbatim = text if only_literals or not pieces else None
        start, unread = self._start_of(pieces)
        if self.settings.summarizes:
            copies = [copy._replace(required=False) for copy in copies]
        return StockSegment(
            start, {}, unread=unread, target=self.target, copies=copies, verbatim=verbatim
        )

    def _copy(self, text: str) -> Copy:
        source = self.source
        readings = source.cut(text), copying.with_gaps(source.pieces(text))
        spellings = tuple(dict.fromkeys(map(source.subwords.join, readings)))
        return Copy(text, spellings, bool(slots.find_literals(text, self._has_known_characters)))

    def _is_known(self, text: str) -> bool:
        return SentencePiece.SPACE not in text and UNKNOWN not in self.source.pieces(text)

    def _has_known_characters(self, text: str) -> bool:
        source = self.source
        unknown = [piece for piece in source.cut(text) if piece not in source.vocabulary]
        spelled = "".join(source.subwords.join([piece]) for piece in unknown)
        return SentencePiece.SPACE not in text and self._alphabet.issuperset(spelled)

    def _fits(self, limit: int, masked: str) -> bool:
        return masked.count(" ") < limit and len(self.source.cut(masked)) <= limit  # Moses is slow.
