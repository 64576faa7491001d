"""The next word's distribution under one decoder, or the mean of several."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairseq_delib.models.decoding import Decoding
from fairseq_delib.search.compiled import compiled
from fairseq_delib.search.step import Reader, choose, next_log_probs

Integers = NDArray[np.int64]
Floats = NDArray[np.floating]


class Candidates(NamedTuple):
    log_probs: Floats  # (B, W, k)
    words: Integers  # (B, W, k)
    ending: Floats  # (B, W), the log-probability of EOS


def mean_probability(log_probs: Sequence[Tensor]) -> Tensor:
    """The log of the members' mean probability, as in fairseq's ensembles."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(list(log_probs)).logsumexp(dim=0) - math.log(len(log_probs))


def text_log_probs(readers: Sequence[Reader], text: Tensor, temperature: float = 1.0) -> Tensor:
    """Each word's log-probability in `text` (B, T), and 0 on padding."""
    return mean_probability(
        [decoder.log_probs(text, encoded, temperature) for decoder, encoded, _ in readers]
    )


class Ensemble:
    """Steps every member through the same hypotheses. See `Decoding` for the methods."""

    def __init__(self, readers: Sequence[Reader], temperature: float = 1.0) -> None:
        decoder = readers[0].decoder
        self.device, self.eos = decoder.output.weight.device, decoder.dictionary.eos()
        self.temperature = temperature
        self.compiled = all(compiled(reader.decoder) for reader in readers)
        self.members = [self._start(reader) for reader in readers]
        self.no_penalties = np.zeros(decoder.output.out_features, np.float32)

    def _start(self, reader: Reader) -> Decoding:
        decoder, encoded, cache = reader
        if self.compiled and (fast := compiled(decoder)):
            return fast.start(cache or decoder.initial_cache(encoded))
        return Decoding(partial(next_log_probs, decoder), decoder.initial_cache(encoded))

    def log_probs(self, words: Integers) -> Tensor:
        """Step with `words` (B, W), and return the whole distribution (B * W, V)."""
        if self.compiled:
            steps = (member.step(words, self.no_penalties, 1) for member in self.members)
            each = [torch.from_numpy(scored.log_probs) for scored in steps]
        else:
            each = [member.step(torch.from_numpy(words).to(self.device)) for member in self.members]
        if self.temperature != 1:
            each = [(log_probs / self.temperature).log_softmax(dim=1) for log_probs in each]
        return mean_probability(each)

    def candidates(self, words: Integers, penalties: Floats, k: int) -> Candidates:
        """Step, and return each hypothesis's k best words under `penalties` (V,)."""
        if self.compiled and len(self.members) == 1 and self.temperature == 1:
            log_probs, best, chosen = self.members[0].step(words, penalties, k)
            ending = log_probs[:, self.eos]
        else:
            scored = choose(self.log_probs(words), torch.from_numpy(penalties).to(self.device), k)
            parts = scored.log_probs[:, self.eos], scored.best, scored.words
            ending, best, chosen = (part.cpu().numpy() for part in parts)
        shape = (*words.shape, k)
        return Candidates(best.reshape(shape), chosen.reshape(shape), ending.reshape(words.shape))

    def follow(self, parents: Integers) -> None:
        for decoding in self.members:
            decoding.follow(parents)

    def select(self, sentences: Integers) -> None:
        for decoding in self.members:
            decoding.select(sentences)


def worth_dropping(finished: int, sentences: int) -> bool:
    """Dropping sentences copies the others' caches, so wait until a few have finished."""
    return 16 * finished >= sentences
