"""The Transformer backbone (Vaswani et al. 2017), computing what fairseq's `transformer` does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from fairseq.data import Dictionary
from fairseq.modules import LayerNorm
from torch import Tensor, nn

from fairseq_delib.errors import require
from fairseq_delib.models.config import ModelConfig, same_as, setting
from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.decoding import Cache
from fairseq_delib.models.encoder import Encoder
from fairseq_delib.models.memory import Encoded, Memory
from fairseq_delib.models.module_list import module_list
from fairseq_delib.models.transformer_layers import (
    ACTIVATIONS,
    FeedForward,
    Layer,
    MemoryAttention,
    Positions,
    Residual,
    SelfAttention,
    Visible,
)
from fairseq_delib.ops.attention import Keys, additive_mask
from fairseq_delib.ops.dropout import Dropout
from fairseq_delib.ops.packing import Packing
from fairseq_delib.ops.precision import product_dtype
from fairseq_delib.ops.search_tree import Tree


@dataclass(frozen=True)
class TransformerConfig(ModelConfig):
    encoder_layers: int = setting(6, "encoder layers")
    decoder_layers: int = setting(6, "layers of each pass")
    encoder_ffn_embed_dim: int = setting(2048, "the encoder's feed-forward size")
    decoder_ffn_embed_dim: int = same_as("encoder_ffn_embed_dim", "each pass's feed-forward size")
    encoder_attention_heads: int = setting(8, "the encoder's attention heads")
    decoder_attention_heads: int = setting(8, "each pass's attention heads")
    encoder_normalize_before: bool = setting(False, "pre-norm encoder")
    decoder_normalize_before: bool = setting(False, "pre-norm decoders")
    encoder_learned_pos: bool = setting(False, "learn the source's position vectors")
    decoder_learned_pos: bool = setting(False, "learn the target's position vectors")
    activation_fn: str = setting("relu", "feed-forward activation", choices=tuple(ACTIVATIONS))
    dropout: float = setting(0.1, "dropout of embeddings and of each sublayer's output")
    attention_dropout: float = setting(0.0, "dropout of attention weights")
    activation_dropout: float = setting(0.0, "dropout inside the feed-forward sublayers")

    def check(self) -> None:
        super().check()
        require(
            self.activation_fn in ACTIVATIONS,
            f"--activation-fn {self.activation_fn} is not one of {', '.join(ACTIVATIONS)}",
        )
        for side in ("encoder", "decoder"):
            dim, heads = (
                getattr(self, f"{side}_embed_dim"),
                getattr(self, f"{side}_attention_heads"),
            )
            require(
                dim % heads == 0 and dim >= 4,
                f"--{side}-embed-dim {dim} must be at least 4, and a multiple of "
                f"--{side}-attention-heads {heads}",
            )

    def traces_whole_sentences(self) -> bool:
        return type(self) is TransformerConfig  # A subclass may add anything.

    def build_encoder(self, dictionary: Dictionary, embedding: nn.Embedding) -> Encoder:
        return TransformerEncoder(self, dictionary, embedding)

    def build_decoder(
        self, dictionary: Dictionary, embedding: nn.Embedding, memory_dims: tuple[int, ...]
    ) -> Decoder:
        return TransformerDecoder(self, dictionary, embedding, memory_dims)


class Stack(nn.Module):
    """Positions, layers and the final norm of the encoder or of a decoder."""

    def __init__(
        self, config: TransformerConfig, side: str, pad: int, memory_dims: tuple[int, ...] = ()
    ) -> None:
        super().__init__()
        options = {name.removeprefix(f"{side}_"): value for name, value in vars(config).items()}
        dim, heads = options["embed_dim"], options["attention_heads"]
        length = options["max_source_positions" if side == "encoder" else "max_target_positions"]
        self.positions = Positions(length, dim, options["learned_pos"], first=pad + 1)
        self.dropout = Dropout(config.dropout)
        self.layers = module_list(
            Layer(
                SelfAttention(dim, heads, config.attention_dropout),
                [MemoryAttention(dim, d, heads, config.attention_dropout) for d in memory_dims],
                FeedForward(
                    dim, options["ffn_embed_dim"], config.activation_fn, config.activation_dropout
                ),
                partial(Residual, dim, config.dropout, options["normalize_before"]),
            )
            for _ in range(options["layers"])
        )
        self.norm = LayerNorm(dim) if options["normalize_before"] else nn.Identity()

    def prepare(self, memories: Sequence[Memory]) -> list[list[Keys]]:
        return [layer.prepare(memories) for layer in self.layers]

    def forward(
        self,
        words: Tensor,
        positions: slice | Tensor,
        packing: Packing,
        visible: Iterable[Visible],
        memories: Iterable[Sequence[Keys]],
    ) -> Tensor:
        """Word vectors (B, T, D) -> rows (N, D). `visible` and `memories` have an item a layer."""
        x = self.dropout(packing.pack(words + self.positions.table[positions]))
        for layer, seen, keys in zip(self.layers, visible, memories, strict=True):
            x = layer(x, packing, seen, keys)
        return self.norm(x)

    def read_whole(
        self, words: Tensor, padding: Tensor, hidden: Tensor, memories: Sequence[Memory] = ()
    ) -> tuple[Packing, Tensor]:
        """Run whole sentences, in which no query sees the keys that are `hidden` from it."""
        packing, mask = Packing.of(padding), additive_mask(hidden, product_dtype(words))
        seen = [mask] * len(self.layers)
        return packing, self(words, slice(words.size(1)), packing, seen, self.prepare(memories))


class TransformerEncoder(Encoder):
    def __init__(
        self, config: TransformerConfig, dictionary: Dictionary, embedding: nn.Embedding
    ) -> None:
        super().__init__(config, dictionary, embedding)
        self.stack = Stack(config, "encoder", dictionary.pad())
        self.memory_dims = (config.encoder_embed_dim,)

    def encode(self, tokens: Tensor, padding: Tensor) -> Encoded:
        packing, x = self.stack.read_whole(self.embedding(tokens), padding, padding[:, None, None])
        return Encoded((Memory(packing.unpack(x), padding),))


class TransformerDecoder(Decoder):
    def __init__(
        self,
        config: TransformerConfig,
        dictionary: Dictionary,
        embedding: nn.Embedding,
        memory_dims: tuple[int, ...],
    ) -> None:
        super().__init__(config, dictionary, embedding, config.decoder_embed_dim, bias=False)
        self.stack = Stack(config, "decoder", dictionary.pad(), memory_dims)
        self.state_dim, self.memory_count = config.decoder_embed_dim, len(memory_dims)

    def run(
        self, previous: Tensor, padding: Tensor, encoded: Encoded
    ) -> tuple[Packing, Tensor, Tensor]:
        future = padding.new_ones(padding.size(1), padding.size(1)).triu(1)
        words = self.embedding(previous)
        packing, x = self.stack.read_whole(words, padding, future, encoded.memories)
        return packing, x, x

    def initial_cache(self, encoded: Encoded) -> Cache:
        """A sentence's hypotheses are the positions of one sequence, so they share its memories."""
        layers = self.stack.prepare(encoded.memories)
        parts = [part.contiguous() for layer in layers for keys in layer for part in keys[:2]]
        tree = Tree.empty(len(layers), like=parts[0])
        position = parts[0].new_zeros(parts[0].size(0), 1, dtype=torch.long)
        masks = [keys.mask for keys in layers[0]]  # Every layer has the same.
        return Cache(masks + parts, [position, *tree.nodes], [tree.ancestors])

    def step(self, words: Tensor, cache: Cache) -> tuple[Tensor, Cache]:
        (position, *nodes), (ancestors,) = cache.shared, cache.own
        tree, parts = Tree(nodes, ancestors), iter(cache.memories)
        masks = [next(parts).repeat(1, 1, words.size(1), 1) for _ in range(self.memory_count)]
        memories = [
            [Keys(next(parts), next(parts), mask) for mask in masks] for _ in self.stack.layers
        ]
        packing = Packing(words.size(0), words.size(1))
        x = self.stack(self.embedding(words), position, packing, tree.grow(), memories)
        return x, Cache(cache.memories, [position + 1, *tree.nodes], [tree.ancestors])

    def ignore_last_memory(self) -> None:
        for layer in self.stack.layers:
            nn.init.zeros_(layer.memory_attentions[-1].output.weight)
