"""The recurrent backbone: RNNSearch (Bahdanau et al. 2015), at any depth."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from fairseq.data import Dictionary
from torch import Tensor, nn

from fairseq_delib.models.config import ModelConfig, same_as, setting
from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.encoder import Encoder
from fairseq_delib.models.memory import Encoded, Memory
from fairseq_delib.models.module_list import module_list
from fairseq_delib.models.recurrent_decoder import RecurrentDecoder
from fairseq_delib.models.recurrent_layers import (
    STATE_PARTS,
    AttentiveCell,
    Recurrence,
    Sizes,
)
from fairseq_delib.ops.attention import Keys
from fairseq_delib.ops.dropout import Dropout
from fairseq_delib.ops.linear import Linear
from fairseq_delib.ops.packing import TimeOrder
from fairseq_delib.ops.recurrence import State


@dataclass(frozen=True)
class RecurrentConfig(ModelConfig):
    """The defaults are those of Xia et al., §3.1.1."""

    encoder_embed_dim: int = setting(620, "size of the source's word vectors")
    encoder_hidden_size: int = setting(1000, "size of the encoder's state in each direction")
    decoder_hidden_size: int = same_as("encoder_hidden_size", "size of each pass's state")
    encoder_layers: int = setting(1, "encoder layers")
    decoder_layers: int = setting(1, "layers of each pass")
    cell: str = setting("gru", "the recurrent unit", choices=tuple(STATE_PARTS))
    residual: bool = setting(False, "upper layers add their input to their output")
    dropout: float = setting(0.0, "dropout of embeddings and between layers")
    dropout_out: float = setting(0.0, "dropout before the softmax")

    def build_encoder(self, dictionary: Dictionary, embedding: nn.Embedding) -> Encoder:
        return RecurrentEncoder(self, dictionary, embedding)

    def build_decoder(
        self, dictionary: Dictionary, embedding: nn.Embedding, memory_dims: tuple[int, ...]
    ) -> Decoder:
        return AttentiveDecoder(self, dictionary, embedding, memory_dims)


@dataclass(frozen=True)
class ResidualLSTMConfig(RecurrentConfig):
    """The deep model of §3.2. A type of its own, so that it cannot warm-start from RNNSearch."""


class RecurrentEncoder(Encoder):
    """A bidirectional layer, under forward ones as in GNMT."""

    config: RecurrentConfig

    def __init__(
        self, config: RecurrentConfig, dictionary: Dictionary, embedding: nn.Embedding
    ) -> None:
        super().__init__(config, dictionary, embedding)
        dim = config.encoder_hidden_size
        dims = [2 * dim] + [dim] * (config.encoder_layers - 1)
        self.dropout = Dropout(config.dropout)
        self.bottom = Recurrence(config.cell, config.encoder_embed_dim, dim, bidirectional=True)
        self.upper = module_list(Recurrence(config.cell, below, dim) for below in dims[:-1])
        self.bridge = Linear(dim, config.decoder_hidden_size)
        self.memory_dims = (dims[-1],)

    def encode(self, tokens: Tensor, padding: Tensor) -> Encoded:
        order = TimeOrder.of(padding)
        words = self.embedding(order.packing.pack(tokens))
        x, (backward, *_) = self.bottom(self.dropout(words), order.sizes)
        for layer in self.upper:
            output, _ = layer(self.dropout(x), order.sizes)
            x = x + output if self.config.residual and x.shape == output.shape else output
        # The backward state at the first word has read the whole source.
        summary = self.bridge(backward[order.sentences.argsort()]).tanh()
        return Encoded((Memory(order.packing.unpack(x), padding),), self.initial_state(summary))

    def initial_state(self, summary: Tensor) -> Tensor:
        """Every decoder layer starts with h = `summary` (B, H), and an LSTM's with c = 0."""
        parts = [summary, torch.zeros_like(summary)][: STATE_PARTS[self.config.cell]]
        return torch.stack(parts, dim=1)[:, None].expand(-1, self.config.decoder_layers, -1, -1)


class AttentiveDecoder(RecurrentDecoder):
    """The bottom layer attends. Upper layers read the layer below and the same contexts."""

    config: RecurrentConfig

    def __init__(
        self,
        config: RecurrentConfig,
        dictionary: Dictionary,
        embedding: nn.Embedding,
        memory_dims: tuple[int, ...],
    ) -> None:
        super().__init__(config, dictionary, embedding, config.decoder_embed_dim, bias=True)
        word_dim, dim = config.decoder_embed_dim, config.decoder_hidden_size
        self.state_dim, self.state_parts = dim, STATE_PARTS[config.cell]
        self.dropout, self.dropout_out = Dropout(config.dropout), Dropout(config.dropout_out)
        self.bottom = AttentiveCell(config.cell, word_dim, dim, memory_dims)
        # Contexts come last in every input, where a warm start adds the draft's columns.
        self.upper = module_list(
            Recurrence(config.cell, dim + sum(memory_dims), dim)
            for _ in range(config.decoder_layers - 1)
        )
        self.readout = Linear(dim + word_dim + sum(memory_dims), word_dim)

    def advance(
        self, previous: Tensor, sizes: Sizes, state: Sequence[State], memories: Sequence[Keys]
    ) -> tuple[Tensor, Tensor, list[State]]:
        words = self.dropout(self.embedding(previous))
        x, contexts, bottom_state = self.bottom(words, sizes, state[0], memories)
        new_state = [bottom_state]
        for layer, old in zip(self.upper, state[1:], strict=True):
            output, new = layer(torch.cat([self.dropout(x), contexts], dim=1), sizes, old)
            x = x + output if self.config.residual else output
            new_state.append(new)
        features = self.readout(torch.cat([x, words, contexts], dim=1))
        return x, self.dropout_out(features), new_state

    def prepare_memories(self, memories: Sequence[Memory]) -> list[Keys]:
        return self.bottom.prepare(memories)
