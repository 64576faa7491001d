"""Batched beam search that finds what fairseq's `SequenceGenerator` finds.

Of a sentence's best k continuations, those that end it are finished. The best k that do not end it
go on. A sentence stops at k finished hypotheses.

The model offers k + 1 words for each hypothesis. The rest is bookkeeping on a few numbers, for
which numpy's calls are several times cheaper than torch's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairseq_delib.errors import require
from fairseq_delib.models.decoder import Decoder
from fairseq_delib.search.ensemble import Candidates, Ensemble, Floats, Integers, worth_dropping
from fairseq_delib.search.paths import Paths
from fairseq_delib.search.settings import SearchSettings, Symbols
from fairseq_delib.search.step import Reader


@dataclass(frozen=True)
class Hypotheses:
    """Each sentence's K finished hypotheses, best first, on the CPU."""

    tokens: Tensor  # (B, K, T), ending with EOS, then padding
    log_probs: Tensor  # (B, K, T), 0 on padding
    scores: Tensor  # (B, K), -inf where the search found fewer than K
    lengths: Tensor  # (B, K)

    @staticmethod
    def given(text: Tensor, log_probs: Tensor, pad: int) -> "Hypotheses":
        """One for each sentence, from `text` and `log_probs` (B, T)."""
        lengths = text.ne(pad).sum(dim=1)
        parts = (text, log_probs, log_probs.sum(dim=1) / lengths, lengths)
        return Hypotheses(*(part[:, None].cpu() for part in parts))

    def turned(self, writer: Decoder) -> "Hypotheses":
        """In reading order, from the order in which `writer` wrote them."""
        if not writer.reverses:
            return self
        order = writer.word_order(self.tokens.flatten(0, 1)).view_as(self.tokens)
        tokens, log_probs = self.tokens.gather(2, order), self.log_probs.gather(2, order)
        return Hypotheses(tokens, log_probs, self.scores, self.lengths)

    def best(self, count: int = 1) -> Tensor:
        """(B * count, T). Where there are too few hypotheses, the best one stands in."""
        tokens = self.tokens[:, :count, : int(self.lengths[:, :count].max())]
        found = self.lengths[:, :count, None] > 0
        return torch.where(found, tokens, tokens[:, :1]).flatten(0, 1)


@torch.no_grad()
def beam_search(
    readers: Sequence[Reader], symbols: Symbols, settings: SearchSettings, limits: Tensor
) -> Hypotheses:
    """`limits` (B,) is each sentence's most words before EOS."""
    require(
        settings.min_len <= limits.min(),
        f"--min-len {settings.min_len} is above the length that --max-len-a and --max-len-b allow",
    )
    model = Ensemble(readers, settings.temperature)
    penalties = np.zeros(readers[0].decoder.output.out_features, np.float32)
    penalties[symbols.unk] = -settings.unkpen
    penalties[symbols.banned.numpy()] = -np.inf
    width = min(settings.beam + 1, len(penalties))
    beams = _Beams(limits.cpu().numpy(), settings, symbols)
    words = np.full((len(limits), 1), symbols.eos)

    while True:
        penalties[symbols.eos] = -np.inf if beams.step < settings.min_len else 0
        parents, words = beams.advance(model.candidates(words, penalties, width))
        going = beams.going()
        if not len(going):
            return beams.finished()
        if worth_dropping(len(parents) - len(going), len(parents)):
            parents, words = parents[going], words[going]
            beams.select(going)
            model.select(going)
        if settings.beam > 1:
            model.follow(parents)


class _Beams:
    """The live hypotheses of the sentences still in the batch, and the finished ones of all."""

    def __init__(self, limits: Integers, settings: SearchSettings, symbols: Symbols) -> None:
        self.count, self.step, self.first_limit = len(limits), 0, limits.min()
        self.settings, self.symbols, self.limits = settings, symbols, limits
        self.owners = np.arange(self.count)
        self.room = np.full(self.count, settings.beam)  # how many more may finish
        self.totals: Floats = np.zeros((self.count, 1), np.float32)  # (B, W)
        self.paths = Paths(symbols.pad)
        self.nodes = np.zeros((self.count, 1), np.int64)  # (B, W)
        self.ended: list[tuple[Integers, Integers, Integers]] = []  # sentences, ranks and nodes

    def advance(self, candidates: Candidates) -> tuple[Integers, Integers]:
        """Return the parents and words (B, k) that go on."""
        log_probs, words, ending = candidates
        (_, hypotheses, width), eos = words.shape, self.symbols.eos
        require(
            not math.isnan(log_probs.max()), "the model's scores are NaN: its weights are damaged"
        )
        if self.step >= self.first_limit:
            last = self.limits == self.step
            words[last], log_probs[last] = eos, -np.inf
            log_probs[last, :, 0] = ending[last]
        self.step += 1

        totals = log_probs + self.totals[:, :, None]
        places = self._best(totals)
        if (ends := words.take(places) == eos).any():
            ends &= totals.take(places) > -np.inf
            self._finish(ends, self.nodes.take(places // width), totals.take(places))
            totals[words == eos] = -np.inf
            places = self._best(totals)

        parents, words, self.totals = places // width, words.take(places), totals.take(places)
        self.nodes = self.paths.extend(self.nodes.take(parents), words, self.totals)
        return parents % hypotheses, words

    def _best(self, totals: Floats) -> Integers:
        """Where each sentence's best k lie in the flat `totals`: `take` is faster than indexing."""
        order = (-totals).reshape(len(totals), -1).argsort(axis=1, kind="stable")
        return order[:, : self.settings.beam] + np.arange(0, order.size, order.shape[1])[:, None]

    def going(self) -> Integers:
        return ((self.room > 0) & (self.totals[:, 0] > -np.inf)).nonzero()[0]

    def select(self, sentences: Integers) -> None:
        for name in ("limits", "owners", "room", "totals", "nodes"):
            setattr(self, name, getattr(self, name)[sentences])

    def _finish(self, ends: NDArray[np.bool_], parents: Integers, totals: Floats) -> None:
        room_after = self.room[:, None] - ends.cumsum(axis=1)
        kept = (ends & (room_after >= 0)).nonzero()
        nodes = self.paths.extend(
            parents[kept], np.full(len(kept[0]), self.symbols.eos), totals[kept]
        )
        self.ended.append((self.owners[kept[0]], self.settings.beam - 1 - room_after[kept], nodes))
        self.room = np.maximum(room_after[:, -1], 0)

    def finished(self) -> Hypotheses:
        nodes = np.zeros((self.count, self.settings.beam), np.int64)
        for owners, ranks, ends in self.ended:
            nodes[owners, ranks] = ends
        tokens, totals, lengths = self.paths.read(nodes, self.step)
        divisors = (lengths.clip(min=1) ** self.settings.length_penalty).astype(totals.dtype)
        scores = np.where(lengths > 0, totals[:, :, -1] / divisors, -np.inf)
        rows, order = np.arange(self.count)[:, None], (-scores).argsort(axis=1, kind="stable")
        parts = (tokens, np.diff(totals, prepend=np.float32(0)), scores, lengths)
        return Hypotheses(*(torch.from_numpy(part[rows, order]) for part in parts))
