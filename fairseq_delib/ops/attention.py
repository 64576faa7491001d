"""Dot-product and additive attention."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention

# On a CPU, torch's fused kernel is slower than plain products over so few.
MOST_KEYS_UNFUSED = 48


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


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, T, D) -> (B, heads, T, d)"""
    return x.view(x.size(0), x.size(1), heads, -1).transpose(1, 2)


def dot_product_weights(queries: Tensor, keys: Keys) -> Tensor:
    """softmax(QK'/sqrt(d) + mask), with queries (B, T, D) and keys (B, heads, S, d)."""
    scores = split_heads(queries, keys.keys.size(1)) @ keys.keys.transpose(2, 3)
    return torch.add(keys.mask, scores, alpha=int(keys.keys.size(3)) ** -0.5).softmax(dim=3)


def dot_product_attention(queries: Tensor, keys: Keys, dropout: float = 0.0) -> Tensor:
    """`dot_product_weights(queries, keys) @ keys.values`, with its heads joined: (B, T, D)."""
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        # These products are too small, and their shapes too many, to gain from bf16.
        with torch.autocast("cpu", enabled=False):
            widened = Keys(*(part.float() for part in keys))
            return dot_product_attention(queries.float(), widened, dropout).bfloat16()
    if queries.is_cpu and not dropout and keys.keys.size(2) <= MOST_KEYS_UNFUSED:
        mixed = dot_product_weights(queries, keys) @ keys.values
    else:
        queries = split_heads(queries, keys.keys.size(1))
        mixed = scaled_dot_product_attention(queries, *keys, dropout)
    return mixed.transpose(1, 2).flatten(2)


def additive_weights(queries: Tensor, keys: Keys, energy: Tensor) -> Tensor:
    """softmax(energy · tanh(query + key) + mask), with queries (B, W, A) and keys (B, S, A)."""
    # tanh(x) = 2 sigmoid(2x) - 1, the softmax ignores the -1, and sigmoid is thrice as fast.
    gates = torch.add(2 * queries[:, :, None], keys.keys[:, None], alpha=2).sigmoid_()
    # As one row times a matrix. ONNX Runtime takes 30 times as long over `gates @ energy`.
    scores = linear(2 * energy[None], gates.view(-1, int(energy.size(0))))
    return (keys.mask + scores.view(gates.shape[:3])).softmax(dim=-1)
