"""What recurrent decoders share: teacher forcing and search are both made of `advance`."""

from collections.abc import Sequence

from torch import Tensor

from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.decoding import Cache
from fairseq_delib.models.memory import Encoded, Memory
from fairseq_delib.models.recurrent_layers import Sizes
from fairseq_delib.ops.attention import Keys, flatten_keys, unflatten_keys
from fairseq_delib.ops.packing import Packing, TimeOrder
from fairseq_delib.ops.recurrence import State


class RecurrentDecoder(Decoder):
    state_parts: int  # 1 for a GRU, 2 for an LSTM

    def advance(
        self, previous: Tensor, sizes: Sizes, state: Sequence[State], memories: Sequence[Keys]
    ) -> tuple[Tensor, Tensor, list[State]]:
        """Read `previous` (N,) in time order. Return states, features and each layer's state."""
        raise NotImplementedError

    def prepare_memories(self, memories: Sequence[Memory]) -> list[Keys]:
        return []

    def prepare(self, encoded: Encoded) -> tuple[list[State], list[Keys]]:
        assert encoded.initial is not None
        state = [layer.unbind(dim=1) for layer in encoded.initial.unbind(dim=1)]
        return state, self.prepare_memories(encoded.memories)

    def run(
        self, previous: Tensor, padding: Tensor, encoded: Encoded
    ) -> tuple[Packing, Tensor, Tensor]:
        order = TimeOrder.of(padding)
        state, memories = self.prepare(encoded.select(order.sentences))
        x, features, _ = self.advance(order.packing.pack(previous), order.sizes, state, memories)
        return order.packing, x, features

    def initial_cache(self, encoded: Encoded) -> Cache:
        state, memories = self.prepare(encoded)
        own = [part[:, None].contiguous() for layer in state for part in layer]
        return Cache(flatten_keys(memories), [], own)

    def step(self, words: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        rows = [part.flatten(0, 1) for part in cache.own]
        count = self.state_parts
        state = [tuple(rows[start : start + count]) for start in range(0, len(rows), count)]
        _, features, state = self.advance(
            words.flatten(), None, state, unflatten_keys(cache.memories)
        )
        own = [part.view(words.size(0), words.size(1), -1) for layer in state for part in layer]
        return features, cache._replace(own=own)
