"""The Transformer's layers. They take rows (N, D), and a `Packing` that says whose they are."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from fairseq.modules import LayerNorm
from torch import Tensor, nn

from fairseq_delib.models.memory import Memory
from fairseq_delib.models.module_list import module_list
from fairseq_delib.models.watching import show
from fairseq_delib.ops.attention import (
    Keys,
    additive_mask,
    dot_product_weights,
    split_heads,
)
from fairseq_delib.ops.dropout import Dropout
from fairseq_delib.ops.linear import Linear
from fairseq_delib.ops.packing import Packing
from fairseq_delib.ops.traced_attention import attend

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu_,
    "gelu": nn.functional.gelu,
    "gelu_accurate": partial(nn.functional.gelu, approximate="tanh"),
}

# What self-attention may see. Over whole sentences that is an additive mask. A search, which
# remembers earlier steps, gives a function that attends with the new queries, keys and values.
Visible = Tensor | Callable[[Tensor, Tensor, Tensor], Tensor]


class Positions(nn.Module):
    """A vector for each position: learned, or fairseq's sinusoids."""

    table: Tensor

    def __init__(self, count: int, dim: int, learned: bool, first: int) -> None:
        super().__init__()
        if learned:
            self.table = nn.Parameter(torch.randn(count, dim) * dim**-0.5)
            return
        rates = torch.exp(torch.arange(dim // 2) * -(math.log(10000) / (dim // 2 - 1)))
        angles = torch.arange(first, first + count)[:, None] * rates
        table = torch.cat([angles.sin(), angles.cos(), torch.zeros(count, dim % 2)], dim=1)
        self.register_buffer("table", table, persistent=False)


class Attention(nn.Module):
    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.dim, self.heads = dim, heads
        self.dropout = Dropout(dropout)
        self.output = Linear(dim, dim)
        nn.init.xavier_uniform_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def attend(self, queries: Tensor, keys: Keys) -> Tensor:
        return attend(queries, keys, self.dropout.rate if self.dropout.active else 0.0)

    def as_keys(self, keys: Tensor, values: Tensor, mask: Tensor) -> Keys:
        return Keys(split_heads(keys, self.heads), split_heads(values, self.heads), mask)


class SelfAttention(Attention):
    def __init__(self, dim: int, heads: int, dropout: float) -> None:
        super().__init__(dim, heads, dropout)
        self.query_key_value = _projections(dim, dim, count=3)

    def forward(self, x: Tensor, packing: Packing, visible: Visible) -> Tensor:
        queries, keys, values = packing.unpack(self.query_key_value(x)).split([self.dim] * 3, dim=2)
        if callable(visible):
            mixed = visible(queries, keys, values)
        else:
            mixed = self.attend(queries, self.as_keys(keys, values, visible))
        return self.output(packing.pack(mixed))


class MemoryAttention(Attention):
    def __init__(self, dim: int, memory_dim: int, heads: int, dropout: float) -> None:
        super().__init__(dim, heads, dropout)
        self.query = _projections(dim, dim, count=1)
        self.key_value = _projections(memory_dim, dim, count=2)

    def prepare(self, memory: Memory) -> Keys:
        packing = Packing.of(memory.padding)
        joined = packing.unpack(self.key_value(packing.pack(memory.values)))
        keys, values = joined.split([self.dim] * 2, dim=2)
        return self.as_keys(keys, values, additive_mask(memory.padding[:, None, None], keys.dtype))

    def forward(self, x: Tensor, packing: Packing, keys: Keys) -> Tensor:
        queries = packing.unpack(self.query(x))
        show(lambda: dot_product_weights(queries, keys).mean(dim=1))
        return self.output(packing.pack(self.attend(queries, keys)))


class FeedForward(nn.Module):
    def __init__(self, dim: int, hidden_dim: int, activation: str, dropout: float) -> None:
        super().__init__()
        self.expand = Linear(dim, hidden_dim)
        self.activation = ACTIVATIONS[activation]
        self.dropout = Dropout(dropout)
        self.contract = Linear(hidden_dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        return self.contract(self.dropout(self.activation(self.expand(x))))


class Residual(nn.Module):
    """x + dropout(sublayer(x)), normalised before the sublayer or after the sum."""

    def __init__(self, dim: int, dropout: float, normalize_before: bool) -> None:
        super().__init__()
        self.norm = LayerNorm(dim)
        self.dropout = Dropout(dropout)
        self.normalize_before = normalize_before

    def forward(self, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
        if self.normalize_before:
            return self.dropout.add_to(x, sublayer(self.norm(x)))
        return self.norm(self.dropout.add_to(x, sublayer(x)))


class Layer(nn.Module):
    """An encoder layer is a decoder layer with no memory to read."""

    def __init__(
        self,
        self_attention: SelfAttention,
        memory_attentions: Sequence[MemoryAttention],
        feed_forward: FeedForward,
        residual: Callable[[], Residual],
    ) -> None:
        super().__init__()
        self.self_attention, self.self_residual = self_attention, residual()
        self.memory_attentions = module_list(memory_attentions)
        if memory_attentions:
            self.memory_residual = residual()
        self.feed_forward, self.feed_forward_residual = feed_forward, residual()

    def prepare(self, memories: Sequence[Memory]) -> list[Keys]:
        pairs = zip(self.memory_attentions, memories, strict=True)
        return [attention.prepare(memory) for attention, memory in pairs]

    def forward(
        self, x: Tensor, packing: Packing, visible: Visible, memories: Sequence[Keys] = ()
    ) -> Tensor:
        x = self.self_residual(x, lambda x: self.self_attention(x, packing, visible))
        if memories:
            x = self.memory_residual(x, lambda x: self._read(x, packing, memories))
        return self.feed_forward_residual(x, self.feed_forward)

    def _read(self, x: Tensor, packing: Packing, memories: Sequence[Keys]) -> Tensor:
        """All memories share one residual step, so a silent one changes nothing."""
        pairs = zip(self.memory_attentions, memories, strict=True)
        first, *others = (attention(x, packing, keys) for attention, keys in pairs)
        return sum(others, first)


def _projections(input_dim: int, dim: int, count: int) -> Linear:
    """`count` of fairseq's query, key or value projections as one product."""
    joined = Linear(input_dim, count * dim)
    for weight in joined.weight.chunk(count):
        nn.init.xavier_uniform_(weight, gain=2**-0.5)
    return joined
