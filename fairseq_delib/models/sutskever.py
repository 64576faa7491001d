"""Sutskever et al. (2014): one deep LSTM reads the source, and another starts from its state."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from fairseq.data import Dictionary
from torch import Tensor, nn

from fairseq_delib.errors import require
from fairseq_delib.models.config import ModelConfig, same_as, setting
from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.encoder import Encoder
from fairseq_delib.models.memory import Encoded
from fairseq_delib.models.module_list import module_list
from fairseq_delib.models.recurrent_decoder import RecurrentDecoder
from fairseq_delib.models.recurrent_layers import Recurrence, Sizes
from fairseq_delib.ops.attention import Keys
from fairseq_delib.ops.dropout import Dropout
from fairseq_delib.ops.packing import TimeOrder
from fairseq_delib.ops.recurrence import State

INITIAL_RANGE = 0.08


@dataclass(frozen=True)
class SutskeverConfig(ModelConfig):
    encoder_embed_dim: int = setting(1000, "size of the source's word vectors")
    encoder_hidden_size: int = setting(1000, "cells in each of the encoder's layers")
    decoder_hidden_size: int = same_as("encoder_hidden_size", "cells in each decoder layer")
    encoder_layers: int = setting(4, "encoder layers")
    decoder_layers: int = same_as("encoder_layers", "decoder layers")
    dropout: float = setting(0.0, "dropout of embeddings and between layers")
    dropout_out: float = setting(0.0, "dropout before the softmax")

    def check(self) -> None:
        super().check()
        require(
            (self.encoder_hidden_size, self.encoder_layers)
            == (self.decoder_hidden_size, self.decoder_layers),
            "the decoder starts from the encoder's state, so --encoder-hidden-size and "
            "--encoder-layers must equal --decoder-hidden-size and --decoder-layers",
        )

    def build_embedding(self, dictionary: Dictionary, dim: int) -> nn.Embedding:
        return nn.Embedding(len(dictionary), dim, padding_idx=dictionary.pad())

    def build_encoder(self, dictionary: Dictionary, embedding: nn.Embedding) -> Encoder:
        return SutskeverEncoder(self, dictionary, embedding)

    def build_decoder(
        self, dictionary: Dictionary, embedding: nn.Embedding, memory_dims: tuple[int, ...]
    ) -> Decoder:
        return SutskeverDecoder(self, dictionary, embedding)

    def initialise(self, model: nn.Module) -> None:
        for weight in model.parameters():
            nn.init.uniform_(weight, -INITIAL_RANGE, INITIAL_RANGE)


class DeepLSTM(nn.Module):
    def __init__(self, config: SutskeverConfig, word_dim: int) -> None:
        super().__init__()
        dim = config.encoder_hidden_size
        inputs = [word_dim] + [dim] * (config.encoder_layers - 1)
        self.layers = module_list(Recurrence("lstm", size, dim) for size in inputs)
        self.dropout = Dropout(config.dropout)

    def forward(
        self, x: Tensor, sizes: Sizes, state: Sequence[State]
    ) -> tuple[Tensor, list[State]]:
        final = []
        for layer, initial in zip(self.layers, state, strict=True):
            x, last = layer(self.dropout(x), sizes, initial)
            final.append(last)
        return x, final


class SutskeverEncoder(Encoder):
    memory_dims = ()
    remembers_words = False

    def __init__(
        self, config: SutskeverConfig, dictionary: Dictionary, embedding: nn.Embedding
    ) -> None:
        super().__init__(config, dictionary, embedding)
        self.lstm = DeepLSTM(config, config.encoder_embed_dim)

    def encode(self, tokens: Tensor, padding: Tensor) -> Encoded:
        order = TimeOrder.of(padding)
        words = self.embedding(order.packing.pack(tokens))
        _, final = self.lstm(words, order.sizes, [()] * len(self.lstm.layers))
        state = torch.stack([torch.stack(layer, dim=1) for layer in final], dim=1)
        return Encoded((), state[order.sentences.argsort()])


class SutskeverDecoder(RecurrentDecoder):
    """A language model, with a softmax straight over the top layer."""

    state_parts = 2

    def __init__(
        self, config: SutskeverConfig, dictionary: Dictionary, embedding: nn.Embedding
    ) -> None:
        self.state_dim = config.decoder_hidden_size
        super().__init__(config, dictionary, embedding, self.state_dim, bias=True)
        self.lstm = DeepLSTM(config, config.decoder_embed_dim)
        self.dropout_out = Dropout(config.dropout_out)

    def advance(
        self, previous: Tensor, sizes: Sizes, state: Sequence[State], memories: Sequence[Keys]
    ) -> tuple[Tensor, Tensor, list[State]]:
        x, new_state = self.lstm(self.embedding(previous), sizes, state)
        return x, self.dropout_out(x), new_state
