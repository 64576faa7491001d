"""Batched beam search that, without advice, finds what fairseq's `SequenceGenerator` finds.

Of a sentence's best k continuations, those that end it are finished. The best k that do not end it
go on. A sentence stops at k finished hypotheses.

The model offers at least k + 1 words for each hypothesis. The rest is bookkeeping on a few numbers,
for which numpy's calls are several times cheaper than torch's.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairseq_delib.errors import require
from fairseq_delib.search.advice import OFFERS, Advice
from fairseq_delib.search.ensemble import Candidates, Ensemble, Floats, Integers, worth_dropping
from fairseq_delib.search.hypotheses import Hypotheses
from fairseq_delib.search.paths import Paths
from fairseq_delib.search.settings import SearchSettings, Symbols
from fairseq_delib.search.step import Reader


@torch.no_grad()
def beam_search(
    readers: Sequence[Reader],
    symbols: Symbols,
    settings: SearchSettings,
    limits: Tensor,
    keeps_offers: bool = False,
    advice: Advice | None = None,
) -> Hypotheses:
    """`limits` (B,) is each sentence's most words before EOS. `advice` changes only the scores."""
    require(
        settings.min_len <= limits.min(),
        f"--min-len {settings.min_len} is above the length that --max-len-a and --max-len-b allow",
    )
    model = Ensemble(readers, settings.temperature)
    penalties = np.zeros(readers[0].decoder.output.out_features, np.float32)
    penalties[symbols.unk] = -settings.unkpen
    penalties[symbols.banned.numpy()] = -np.inf
    width = min(max(settings.beam + 1, OFFERS if keeps_offers or advice else 0), len(penalties))
    beams = _Beams(limits.cpu().numpy(), settings, symbols, width, keeps_offers)
    words = np.full((len(limits), 1), symbols.eos)

    while True:
        penalties[symbols.eos] = -np.inf if beams.step < settings.min_len else 0
        offered, log_probs = beams.allowed(model.candidates(words, penalties, width))
        merits = advice.weigh(offered, log_probs) if advice else log_probs
        parents, words = beams.advance(offered, log_probs, merits)
        going = beams.going()
        if not len(going):
            return beams.finished()
        if advice:
            advice.follow(parents, words)
        if worth_dropping(len(parents) - len(going), len(parents)):
            parents, words = parents[going], words[going]
            beams.select(going)
            model.select(going)
            if advice:
                advice.select(going)
        if settings.beam > 1:
            model.follow(parents)


class _Beams:
    """The live hypotheses of the sentences still in the batch, and the finished ones of all."""

    def __init__(
        self,
        limits: Integers,
        settings: SearchSettings,
        symbols: Symbols,
        width: int,
        keeps_offers: bool,
    ) -> None:
        self.count, self.step, self.first_limit = len(limits), 0, limits.min()
        self.settings, self.eos, self.limits = settings, symbols.eos, limits
        self.width, self.keeps_offers = width, keeps_offers
        self.owners = np.arange(self.count)
        self.room = np.full(self.count, settings.beam)  # how many more may finish
        self.totals: Floats = np.zeros((self.count, 1), np.float32)  # (B, W)
        self.nodes: Integers = np.zeros((self.count, 1), np.int64)  # (B, W)
        self.ended: list[tuple[Integers, Integers, Integers, Floats]] = []
        padding = np.full(width, symbols.pad), np.zeros(width, np.float32)
        self.paths = Paths(self._values(np.array([0]), *padding))

    def allowed(self, candidates: Candidates) -> tuple[Integers, Floats]:
        """Their words and log-probabilities, of which a sentence at its limit has only EOS."""
        log_probs, words, ending = candidates
        require(
            not math.isnan(log_probs.max()), "the model's scores are NaN: its weights are damaged"
        )
        if self.step >= self.first_limit:
            last = self.limits == self.step
            words[last], log_probs[last] = self.eos, -np.inf
            log_probs[last, :, 0] = ending[last]
        return words, log_probs

    def advance(
        self, words: Integers, log_probs: Floats, merits: Floats
    ) -> tuple[Integers, Integers]:
        """Rank `words` (B, W, N) by their `merits`. Return the parents and words that go on."""
        hypotheses, width = words.shape[1], self.width
        self.step += 1

        def extend(places: Integers) -> Integers:
            parents = self.nodes.take(places // width)
            return self.paths.extend(parents, self._values(places, words, log_probs))

        totals = merits + self.totals[:, :, None]
        places = self._best(totals)
        if (ends := words.take(places) == self.eos).any():
            sentences, ranks, kept = self._finish(ends & (totals.take(places) > -np.inf))
            self.ended.append((sentences, ranks, extend(places[kept]), totals.take(places[kept])))
            totals[words == self.eos] = -np.inf
            places = self._best(totals)

        self.totals, self.nodes = totals.take(places), extend(places.ravel()).reshape(places.shape)
        return places // width % hypotheses, words.take(places)

    def _best(self, totals: Floats) -> Integers:
        """Where each sentence's best k lie in the flat `totals`: `take` is faster than indexing."""
        order = (-totals).reshape(len(totals), -1).argsort(axis=1, kind="stable")
        return order[:, : self.settings.beam] + np.arange(0, order.size, order.shape[1])[:, None]

    def _values(
        self, places: Integers, *candidates: NDArray[np.number]
    ) -> list[NDArray[np.number]]:
        """Those of the `candidates` at flat `places`, and the rows that they were chosen from."""
        values = [each.take(places) for each in candidates]
        if self.keeps_offers:
            rows = places // self.width
            values += [each.reshape(-1, self.width)[rows, :OFFERS] for each in candidates]
        return values

    def going(self) -> Integers:
        return ((self.room > 0) & (self.totals[:, 0] > -np.inf)).nonzero()[0]

    def select(self, sentences: Integers) -> None:
        for name in ("limits", "owners", "room", "totals", "nodes"):
            setattr(self, name, getattr(self, name)[sentences])

    def _finish(self, ends: NDArray[np.bool_]) -> tuple[Integers, Integers, tuple[Integers, ...]]:
        """Of the `ends` (B, k) that there is room for: the sentences, the ranks, and where."""
        room_after = self.room[:, None] - ends.cumsum(axis=1)
        kept = (ends & (room_after >= 0)).nonzero()
        self.room = np.maximum(room_after[:, -1], 0)
        return self.owners[kept[0]], self.settings.beam - 1 - room_after[kept], kept

    def finished(self) -> Hypotheses:
        nodes = np.zeros((self.count, self.settings.beam), np.int64)
        totals = np.full(nodes.shape, -np.inf, self.totals.dtype)
        for sentences, ranks, ends, sums in self.ended:
            nodes[sentences, ranks], totals[sentences, ranks] = ends, sums
        lengths, values = self.paths.read(nodes, self.step)
        scores = totals / (lengths.clip(min=1) ** self.settings.length_penalty).astype(totals.dtype)
        order = np.arange(self.count)[:, None], (-scores).argsort(axis=1, kind="stable")
        ranked = (torch.from_numpy(part[order]) for part in (scores, lengths, *values))
        best, counts, tokens, log_probs, *offers = ranked
        return Hypotheses(tokens, log_probs, best, counts, tuple(offers))
