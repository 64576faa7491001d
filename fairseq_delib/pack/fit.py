"""Catch text settings that are not those of the training text, and would give garbage.

The evidence is a sample of the binarised text, or else the dictionary with its counts.
"""

from collections import Counter
from collections.abc import Callable, Iterator

import regex

from fairseq_delib.pack.data_bin import Language
from fairseq_delib.text.dictionary import UNKNOWN
from fairseq_delib.text.pipeline import CODES_FLAGS, Side

CLEAR_MAJORITY = 10  # times as many as the other spelling
STRAY_SHARE = 0.01  # of pieces, which any corpus may have
# The Perl Moses differs a little from sacremoses, and detokenising loses some spaces.
STRAY_MOSES_SHARE = 0.025

_NOT_TEXT = regex.compile(r"madeupword\d{4}|<0x\w\w>|<unk>")


class Evidence:
    """One side's training text, against the settings that the user gave for it."""

    def __init__(self, side: Side, language: Language) -> None:
        self.side, self.subwords = side, side.subwords
        self.sample = [row for row in language.sample if UNKNOWN not in row]
        self.lines = list(map(self.subwords.join, self.sample))
        counts = Counter(piece for row in language.sample for piece in row) or language.counts
        self.pieces = {x: max(count, 1) for x, count in counts.items() if not _NOT_TEXT.match(x)}
        self.words = Counter(word for line in self.lines for word in line.split())
        if not self.words:
            for piece, count in self.pieces.items():
                self.words[self.subwords.word_around(piece)] += count

    def misfit(self) -> str | None:
        """The first thing that is wrong, to follow "the source text", with its cure."""
        checks = self._subwords, self._case, self._tokens
        return next((problem for check in checks for problem in check()), None)

    def _subwords(self) -> Iterator[str]:
        pipeline = self.side.pipeline
        if pipeline.bpe != "sentencepiece" and self._often(lambda piece: piece.startswith("▁")):
            yield "has SentencePiece's ▁ marks: give its --sentencepiece-model"
        if pipeline.bpe != "subword_nmt" and self._often(lambda piece: piece.endswith("@@")):
            yield "has BPE's @@ marks: give its --bpe-codes"
        given = CODES_FLAGS.get(pipeline.bpe)
        if self._often(lambda piece: not self.subwords.can_make(piece)):
            yield f"has pieces that this {given} cannot make: give the one that training used"
        if _changed_share(self.sample, map(self.subwords.cut, self.lines)) > STRAY_SHARE / 2:
            yield (
                f"was cut otherwise than by this {given}: give the one that training used"
                + (", or add --bpe-vocabulary" if pipeline.bpe == "subword_nmt" else "")
            )

    def _case(self) -> Iterator[str]:
        capitals = sum(piece != piece.lower() for piece in self.pieces)
        small = sum(piece.islower() for piece in self.pieces)
        is_cased = capitals > STRAY_SHARE * small
        # A SentencePiece model may fold case by itself.
        if small and not is_cased and any(map(str.isupper, "".join(self.side.cut("A")))):
            yield f"is in lower case: add --lowercase, or --lowercase {self.side.name} for one side"
        if is_cased and self.side.lowercases:
            yield "has capitals: leave out --lowercase, or name the other side after it"

    def _tokens(self) -> Iterator[str]:
        pipeline, apart, attached = self.side.pipeline, r"^[,.]$", r"\p{L}[,.]$"
        if pipeline.tokenizer == "none" and self._prefers(apart, attached):
            yield (
                "is tokenised: add --tokenizer moses, or --tokenizer space if you will tokenise "
                "the input yourself"
            )
        if not self.side.uses_moses:
            return
        if self._count(attached) > self._count(apart):
            yield "is not tokenised: leave out --tokenizer moses"
        for flag, is_set, plain, changed in (
            ("--moses-no-escape", pipeline.moses_no_escape, "['\"]", "&(apos|quot);"),
            ("--moses-no-dash-splits", pipeline.moses_no_dash_splits, r"-\p{L}", "@-@"),
        ):
            if not is_set and self._prefers(plain, changed):
                yield f"was tokenised with {flag}: add it"
            if is_set and self._prefers(changed, plain):
                yield f"was tokenised without {flag}: leave it out"
        again = (self.side.tokenise(self.side.detokenise(line)).split() for line in self.lines)
        if _changed_share([line.split() for line in self.lines], again) > STRAY_MOSES_SHARE:
            yield (
                f"was not tokenised by Moses' rules for {self.side.language!r}: give --moses-langs,"
                " or --tokenizer space if you will tokenise the input yourself"
            )

    def _often(self, holds: Callable[[str], bool]) -> bool:
        found = sum(count for piece, count in self.pieces.items() if holds(piece))
        return found > STRAY_SHARE * sum(self.pieces.values())

    def _count(self, pattern: str) -> int:
        return sum(count for word, count in self.words.items() if regex.search(pattern, word))

    def _prefers(self, one: str, other: str) -> bool:
        return self._count(one) > CLEAR_MAJORITY * self._count(other)


def _changed_share(before: list[list[str]], after: Iterator[list[str]]) -> float:
    pairs = zip(before, after, strict=True)
    lost = sum((Counter(old) - Counter(new)).total() for old, new in pairs)
    return lost / max(sum(map(len, before)), 1)
