"""What a search asks of a decoder at each step."""

from typing import NamedTuple

from torch import Tensor

from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.decoding import Array, Cache
from fairseq_delib.models.memory import Encoded
from fairseq_delib.ops.precision import sum_dtype
from fairseq_delib.ops.selection import top_k


class Reader(NamedTuple):
    """One model's decoder for a pass, with what it reads."""

    decoder: Decoder
    encoded: Encoded
    cache: Cache | None = None  # the decoder's initial one, if a compiled opening has made it

    def select(self, sentences: Tensor) -> "Reader":
        return Reader(self.decoder, self.encoded.select(sentences))


class Scored(NamedTuple):
    """The next word of each of R hypotheses."""

    log_probs: Array  # (R, V)
    best: Array  # (R, k), the highest of log_probs + penalties
    words: Array  # (R, k)


def next_log_probs(decoder: Decoder, words: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
    features, cache = decoder.step(words, cache)
    logits = decoder.output(features)
    return logits.to(sum_dtype(logits.dtype)).log_softmax(dim=1), cache


def choose(log_probs: Tensor, penalties: Tensor, k: int | Tensor) -> Scored:
    return Scored(log_probs, *top_k(log_probs + penalties, k))
