"""The first pass's say in each word that the second writes.

Decoders that write in opposite directions make different mistakes. At each place in its draft, the
first pass offered words to go before the rest. A hidden Markov model follows each hypothesis
through those places, and so turns the offers into a second opinion on its next word.

docs/fairseq.md has the equations, and docs/results.md the measurements.
"""

import numpy as np

from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.decoding import Array
from fairseq_delib.search.ensemble import Floats, Integers
from fairseq_delib.search.hypotheses import Hypotheses

OFFERS = 10  # the words that count, at each step of either pass
# Against 1 for the next place: the odds of staying, and of skipping one. Skips drop words, which
# costs more. Each further place, back or ahead, multiplies the odds by FARTHER.
STAY, SKIP, FARTHER = 0.25, 0.04, 0.6
ANY_WORD = 0.02  # added to a place's probability of a word, so that no word rules a place out
OWN_SHARE = 0.15  # of the opinion is the second pass's own, so that the first has no veto


class Advice:
    """For one search of the second pass. See `Decoding` for `select` and `follow`."""

    def __init__(self, drafts: Hypotheses, writer: Decoder, weight: float) -> None:
        self.weight, lengths = weight, drafts.lengths[:, 0].numpy()
        words, log_probs = (part[:, 0, : lengths.max()].numpy() for part in drafts.offers)
        self.in_draft = np.arange(lengths.max()) < lengths[:, None, None]  # (B, 1, J)
        probs = _probabilities(log_probs) * self.in_draft.swapaxes(1, 2)
        if writer.reverses:  # Its EOS marked the start, and its offers say nothing of the end.
            eos, ends = writer.dictionary.eos(), (np.arange(len(lengths)), lengths - 1)
            probs, words = np.where(words == eos, 0, probs), words.copy()
            words[ends], probs[ends] = eos, np.arange(words.shape[2]) == 0

        self.rows, self.table = _tabulated(words, probs, writer.output.out_features)
        self.owners = np.arange(len(lengths))[:, None]
        odds = _odds(lengths.max())
        sums = odds.cumsum(axis=1).T[lengths - 1, None]  # over each draft's own places
        self.odds, self.sums = odds[1:], sums[:, :, 1:]
        # (B, W, J), where each hypothesis's next word may be
        self.places = odds[0] / sums[:, :, :1] * self.in_draft

    def weigh(self, words: Integers, log_probs: Floats) -> Floats:
        """The advised log-probabilities of the `words` (B, W, k) that the second pass offers."""
        own = _probabilities(log_probs)
        opinion = (self._emissions(words) @ self.places[..., None])[..., 0]
        ratios = opinion / own.clip(min=1e-30)
        factors = (OWN_SHARE + (1 - OWN_SHARE) * ratios) ** self.weight
        others = (1 - own.sum(axis=2, keepdims=True)).clip(min=0) * OWN_SHARE**self.weight
        return log_probs + np.log(factors / ((own * factors).sum(axis=2, keepdims=True) + others))

    def follow(self, parents: Integers, words: Integers) -> None:
        """Each hypothesis is now the one at `parents` (B, W), with one of `words` more."""
        places = self.places[np.arange(len(parents))[:, None], parents]
        places *= self._emissions(words[:, :, None])[:, :, 0] + ANY_WORD
        places /= places.sum(axis=2, keepdims=True) * self.sums
        self.places = (places @ self.odds) * self.in_draft

    def select(self, sentences: Integers) -> None:
        for name in ("owners", "in_draft", "sums", "places"):
            setattr(self, name, getattr(self, name)[sentences])

    def _emissions(self, words: Integers) -> Floats:
        """Each place's probability (B, W, k, J) of each of `words` (B, W, k)."""
        return self.table.take(self.rows[self.owners[:, :, None], words], axis=0)


def _probabilities(log_probs: Floats) -> Floats:
    return np.exp(log_probs.clip(max=0))  # A negative --unkpen can make a score positive.


def _odds(count: int) -> Floats:
    """(count + 1, count): from the start, and then from each place, to each place."""
    skipped = np.arange(count) - np.arange(count + 1)[:, None]
    jumps = np.where(skipped < 0, STAY, SKIP) * FARTHER ** (abs(skipped) - 1.0)
    # The floor keeps a long draft's products from being denormal numbers, which are slow.
    return np.where(skipped == 0, 1, jumps).clip(min=1e-9).astype(np.float32)


def _tabulated(words: Integers, probs: Floats, vocabulary: int) -> tuple[Array, Floats]:
    """From offers (B, J, N), each word's row (B, V) in a table of its probability at each place."""
    sentences, places = np.arange(len(words))[:, None, None], np.arange(words.shape[1])[:, None]
    offered, numbers = np.unique(sentences * vocabulary + words, return_inverse=True)
    rows = np.zeros((len(words), vocabulary), np.int32)  # Row 0 is for the words never offered.
    rows.flat[offered] = np.arange(len(offered)) + 1
    table = np.zeros((len(offered) + 1, words.shape[1]), np.float32)
    np.add.at(table, (numbers.reshape(words.shape) + 1, places), probs)
    return rows, table
