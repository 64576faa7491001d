"""The subwords of models that were trained with the stock commands: none, BPE or SentencePiece."""

from collections.abc import Collection
from functools import lru_cache

from fairseq_delib.errors import InputError
from fairseq_delib.text.subwords import CACHED_TOKENS, apply_merges, read_merges

LONGEST_WORD = 200  # characters; BPE's time is quadratic in a word's length


class Words:
    """Each word is one piece. The other kinds override this."""

    def cut(self, text: str) -> list[str]:
        return text.split()

    def join(self, pieces: list[str]) -> str:
        return " ".join(pieces)

    def can_make(self, piece: str) -> bool:
        """Whether `cut` gives this piece for some text."""
        return True

    def word_around(self, piece: str) -> str:
        """A word that holds `piece`, with an x where more of the word would be."""
        return piece


class SubwordNmt(Words):
    def __init__(self, codes: bytes, separator: str, vocabulary: Collection[str] | None) -> None:
        """With a `vocabulary`, as with apply-bpe's, merges that make other pieces are undone."""
        self._merges = read_merges(codes.decode("utf-8-sig", errors="replace"))
        self._merges.separator, self._merges.vocab = separator, vocabulary
        self._separator = separator
        self._cut = lru_cache(CACHED_TOKENS)(self._cut_word)

    def cut(self, text: str) -> list[str]:
        return [
            piece
            for word in text.split()
            for start in range(0, len(word), LONGEST_WORD)
            for piece in self._cut(word[start : start + LONGEST_WORD])
        ]

    def join(self, pieces: list[str]) -> str:
        return "".join(self._stem(piece) or f"{piece} " for piece in pieces).rstrip()

    def can_make(self, piece: str) -> bool:
        stem, merged = self._stem(piece), self._merges.bpe_codes_reverse
        text = stem or piece
        return len(text) == 1 or text in merged or (not stem and f"{text}</w>" in merged)

    def word_around(self, piece: str) -> str:
        return f"{stem}x" if (stem := self._stem(piece)) else piece

    def _cut_word(self, word: str) -> list[str]:
        *first, last = apply_merges(self._merges, word)
        return [*(piece + self._separator for piece in first), last]

    def _stem(self, piece: str) -> str:
        """Empty for a piece that ends a word, as the bare separator does."""
        return piece.removesuffix(self._separator) if piece.endswith(self._separator) else ""


class SentencePiece(Words):
    SPACE = "▁"

    def __init__(self, model: bytes) -> None:
        import sentencepiece

        self._model = sentencepiece.SentencePieceProcessor()
        try:
            self._model.load_from_serialized_proto(model)
        except RuntimeError:
            raise InputError("it is not a SentencePiece .model file") from None

    def cut(self, text: str) -> list[str]:
        return " ".join(self._model.encode(text, out_type=str)).split()

    def join(self, pieces: list[str]) -> str:
        # The library puts bytes together, but leaves the mark in pieces that it does not know.
        text = self._model.decode_pieces(pieces) if pieces else ""
        return " ".join(text.replace(self.SPACE, " ").split())

    def can_make(self, piece: str) -> bool:
        return len(piece) == 1 or self._model.piece_to_id(piece) != self._model.unk_id()

    def word_around(self, piece: str) -> str:
        return piece[1:] if piece.startswith(self.SPACE) else f"x{piece}"
