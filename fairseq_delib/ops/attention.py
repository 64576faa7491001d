"""Dot-product and additive attention."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention


class Keys(NamedTuple):
    """A memory made ready for one attention layer. Sentences are the first dimension."""

    keys: Tensor
    values: Tensor
    mask: Tensor  # added to the scores: 0, or -inf where there is nothing to attend to

    def select(self, sentences: slice) -> "Keys":
        return Keys(self.keys[sentences], self.values[sentences], self.mask[sentences])


def flatten_keys(all_keys: Iterable[Keys]) -> list[Tensor]:
    return [part.contiguous() for keys in all_keys for part in keys]


def unflatten_keys(parts: Sequence[Tensor]) -> list[Keys]:
    return [Keys(*parts[start : start + 3]) for start in range(0, len(parts), 3)]


def additive_mask(hidden: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -math.inf)


def dot_product_weights(queries: Tensor, keys: Keys) -> Tensor:
    """softmax(QK'/sqrt(d) + mask), with queries (B, heads, T, d) and keys (B, heads, S, d)."""
    scores = queries @ keys.keys.transpose(2, 3) * int(queries.size(3)) ** -0.5
    return (scores + keys.mask).softmax(dim=3)


def dot_product_attention(queries: Tensor, keys: Keys, dropout: float = 0.0) -> Tensor:
    """`dot_product_weights(queries, keys) @ keys.values`"""
    if torch.jit.is_tracing():  # In this form, ONNX Runtime fuses the scale and the transpose.
        return dot_product_weights(queries, keys) @ keys.values
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        # These products are too small, and their shapes too many, to gain from bf16.
        with torch.autocast("cpu", enabled=False):
            widened = Keys(*(part.float() for part in keys))
            return dot_product_attention(queries.float(), widened, dropout).bfloat16()
    return scaled_dot_product_attention(queries, *keys, dropout)


def additive_weights(queries: Tensor, keys: Keys, energy: Tensor) -> Tensor:
    """softmax(energy · tanh(query + key) + mask), with queries (B, W, A) and keys (B, S, A)."""
    # tanh(x) = 2 sigmoid(2x) - 1, the softmax ignores the -1, and sigmoid is thrice as fast.
    gates = (queries[:, :, None] + keys.keys[:, None]).mul_(2).sigmoid_()
    scores = torch.add(keys.mask, gates @ energy.to(gates.dtype), alpha=2)
    return scores.softmax(dim=-1)
