"""The parts of decoding that run as graphs on a CPU: each pass's opening, and its step."""

import logging
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from fairseq_delib.errors import require
from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.decoding import Array, Cache, Decoding
from fairseq_delib.models.memory import Encoded, Memory
from fairseq_delib.models.model import Model
from fairseq_delib.search.graph import Graph
from fairseq_delib.search.step import Reader, Scored, choose, next_log_probs
from fairseq_delib.search.tracing import Traceable

logger = logging.getLogger(__name__)

# A larger model's opening gains little, and its graph would hold a second copy of the weights.
MOST_WEIGHTS_FOR_AN_OPENING = 20_000_000


class Compiled(NamedTuple):
    step_graph: Graph
    opening: Graph | None
    layout: Cache  # an example, which says how a flat list of arrays divides

    def start(self, cache: Cache) -> Decoding:
        """Its steps are `next_log_probs` and `choose`, on numpy arrays."""
        return Decoding(self._step, Cache(*([np.asarray(x) for x in part] for part in cache)))

    def _step(self, words: Array, cache: Cache, penalties: Array, k: int) -> tuple[Scored, Cache]:
        memories, shared, own = cache
        log_probs, best, chosen, *updated = self.step_graph(
            words, penalties, np.array(k), *memories, *shared, *own
        )
        cache = Cache(memories, updated[: len(shared)], updated[len(shared) :])
        return Scored(log_probs, best, chosen), cache


_compiled: "WeakKeyDictionary[Decoder, Compiled | None]" = WeakKeyDictionary()
_tracing = threading.Lock()  # torch's exporter keeps its settings in globals.


def compile_passes(model: Model, passes: int, int8: bool = False) -> None:
    """Speed up the first `passes` decoders where possible. Their weights must not change."""
    weight = model.first_pass.output.weight
    if not weight.is_cpu or weight.dtype != torch.float32:
        require(not int8, "int8 needs a model on the CPU in fp32")
        return
    with _tracing, torch.no_grad():
        for index, decoder in enumerate(model.decoders[:passes]):
            if decoder in _compiled:
                continue
            if int8:  # Rounding would turn NaN into numbers, which the search cannot notice.
                model.require_finite_weights()
            try:
                _compiled[decoder] = _compile(model, index, int8)
            except Exception as error:  # A user's own decoder may use anything.
                require(not int8, f"int8 needs the compiled step, which failed: {error}")
                logger.warning("decoding without a compiled step: %s", error)
                _compiled[decoder] = None


def compiled(decoder: Decoder) -> Compiled | None:
    return _compiled.get(decoder)


def open_pass(model: Model, tokens: Tensor, earlier: Reader | None = None) -> Reader:
    """The first pass over a source, or after an `earlier` pass the second over its draft."""
    decoder = model.decoders[1 if earlier else 0]
    fast = compiled(decoder)
    if not fast or not fast.opening:
        encoded = model.read_draft(earlier.encoded, tokens)[0] if earlier else model.encoder(tokens)
        return Reader(decoder, encoded)
    known = earlier.encoded.memories if earlier else ()
    tokens = tokens if earlier else model.encoder.in_reading_order(tokens)
    given = [tokens, *(part for memory in known for part in (memory.values, memory.padding))]
    values, padding, *cache = fast.opening(*(tensor.numpy() for tensor in given))
    memory = Memory(torch.from_numpy(values), torch.from_numpy(padding))
    return Reader(decoder, Encoded((*known, memory)), _divided(cache, fast.layout))


def _compile(model: Model, index: int, int8: bool) -> Compiled:
    opening, decoder = _Opening(model, index), model.decoders[index]
    words = torch.full((2, 3), decoder.dictionary.eos())
    encoded = model.encoder(words)
    cache = decoder.initial_cache(model.read_draft(encoded, words)[0] if index else encoded)
    small = sum(weight.numel() for weight in model.parameters()) <= MOST_WEIGHTS_FOR_AN_OPENING
    traced = small and model.config.traces_whole_sentences()
    return Compiled(
        Graph(_Step(decoder, cache), int8), Graph(opening, int8) if traced else None, cache
    )


def _divided(flat: Iterable[Array], layout: Cache) -> Cache:
    rest = iter(flat)
    return Cache(*([next(rest) for _ in part] for part in layout))


class _Step(Traceable):
    def __init__(self, decoder: Decoder, cache: Cache) -> None:
        super().__init__()
        self.decoder, self.cache = decoder, cache

    def forward(self, words: Tensor, penalties: Tensor, k: Tensor, *flat: Tensor) -> list[Tensor]:
        log_probs, cache = next_log_probs(self.decoder, words, _divided(flat, self.cache))
        return [*choose(log_probs, penalties, k), *cache.shared, *cache.own]

    def example(self) -> Sequence[Tensor]:
        decoding = Decoding(self.decoder.step, self.cache)
        words = torch.full((2, 3), self.decoder.dictionary.eos())
        decoding.follow(torch.zeros_like(words))
        decoding.step(words)
        penalties, k = torch.zeros(self.decoder.output.out_features), torch.tensor(2)
        return words, penalties, k, *(tensor for part in decoding.cache for tensor in part)


class _Opening(Traceable):
    """From a source or a draft to its memory, and the cache that the pass starts with."""

    def __init__(self, model: Model, index: int) -> None:
        super().__init__()
        self.model, self.index, self.dictionary = model, index, model.first_pass.dictionary

    def extra_repr(self) -> str:
        return f"pass {self.index}"

    def forward(self, tokens: Tensor, *source: Tensor) -> list[Tensor]:
        if source:
            encoded, _ = self.model.read_draft(Encoded((Memory(*source),)), tokens)
        else:
            encoded = self.model.encoder.encode(tokens, tokens.eq(self.dictionary.pad()))
        memory, cache = encoded.memories[-1], self.model.decoders[self.index].initial_cache(encoded)
        return [memory.values, memory.padding, *(tensor for part in cache for tensor in part)]

    def example(self) -> Sequence[Tensor]:
        source, draft = (torch.full((2, length), self.dictionary.eos()) for length in (3, 5))
        (memory,) = self.model.encoder(source).memories
        return (draft, memory.values, memory.padding) if self.index else (source,)
