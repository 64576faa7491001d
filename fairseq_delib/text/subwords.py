"""Byte-pair encoding (Sennrich et al. 2016) of the tokeniser's tokens, by subword-nmt."""

import io
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from contextlib import redirect_stderr
from functools import lru_cache

from subword_nmt import apply_bpe, learn_bpe

from fairseq_delib.errors import InputError
from fairseq_delib.text.tokeniser import SPACE, tokenise

CACHED_TOKENS = 100_000


def learn_codes(lines: Iterable[str], merges: int) -> str:
    """The text of a subword-nmt codes file."""
    counts = Counter(token for line in lines for token in tokenise(line))
    counts[SPACE + "a"] += 2  # subword-nmt fails unless there is at least one merge to learn.
    codes = io.StringIO()
    with redirect_stderr(io.StringIO()):
        entries = [f"{token} {count}" for token, count in counts.items()]
        learn_bpe.learn_bpe(entries, codes, merges, is_dict=True)
    return codes.getvalue()


def read_merges(codes: str) -> apply_bpe.BPE:
    try:
        with redirect_stderr(io.StringIO()):
            merges = apply_bpe.BPE(io.StringIO(codes))
        if merges.version in ((0, 1), (0, 2)):
            return merges
    except (SystemExit, ValueError):  # subword-nmt exits on a malformed line.
        pass
    raise InputError("it is not a subword-nmt codes file, which has two symbols on each line")


def apply_merges(merges: apply_bpe.BPE, token: str) -> Sequence[str]:
    undoing = merges.bpe_codes_reverse, merges.vocab, merges.separator
    # The empty cache stands in for subword-nmt's own, which would grow without bound.
    return apply_bpe.encode(token, merges.bpe_codes, *undoing, merges.version, {})


class Subwords:
    """Pieces need no `@@`, since tokens already say where the spaces are."""

    def __init__(self, codes: str, vocabulary: Container[str] | None = None) -> None:
        """A piece outside `vocabulary` is spelled out in characters."""
        self._merges = read_merges(codes)
        self._vocabulary = vocabulary
        self._cut = lru_cache(CACHED_TOKENS)(self._cut_token)

    def pieces(self, text: str) -> list[str]:
        return [piece for token in tokenise(text) for piece in self._cut(token)]

    def _cut_token(self, token: str) -> list[str]:
        pieces, known = apply_merges(self._merges, token), self._vocabulary
        return [
            part for piece in pieces for part in ([piece] if not known or piece in known else piece)
        ]
