"""Dot-product and additive attention."""

import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import linear, pad, scaled_dot_product_attention

# On a CPU, torch's fused kernel is slower than plain products over so few.
MOST_KEYS_UNFUSED = 48
# Over fewer values than a vector register holds, a CPU's softmax is up to eight times as slow.
SOFTMAX_LANES = 16
# Not cuDNN's, which torch prefers in 16 bits: it builds a plan for each shape, and text has many.
GPU_KERNELS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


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


def laid_out(x: Tensor) -> Tensor:
    """For a CPU's attention: contiguous, and not bf16, which its small products would not repay."""
    if not x.is_cpu:
        return x
    if x.dtype == torch.bfloat16:
        return x.to(torch.float32, memory_format=torch.contiguous_format)
    return x.contiguous()


def split_heads(x: Tensor, heads: int) -> Tensor:
    """(B, T, D) -> (B, heads, T, d)"""
    return laid_out(x.view(x.size(0), x.size(1), heads, -1).transpose(1, 2))


def dot_product_weights(queries: Tensor, keys: Keys) -> Tensor:
    """softmax(QK'/sqrt(d) + mask), with queries (B, T, D) and keys (B, heads, S, d)."""
    scores = split_heads(queries, keys.keys.size(1)) @ keys.keys.transpose(2, 3)
    return _softmax(torch.add(keys.mask, scores, alpha=int(keys.keys.size(3)) ** -0.5))


def dot_product_attention(queries: Tensor, keys: Keys, dropout: float = 0.0) -> Tensor:
    """`dot_product_weights(queries, keys) @ keys.values`, with its heads joined: (B, T, D)."""
    with torch.autocast("cpu", enabled=False):
        if queries.is_cpu and not dropout and keys.keys.size(2) <= MOST_KEYS_UNFUSED:
            mixed = dot_product_weights(queries, keys) @ keys.values
        else:
            heads = split_heads(queries, keys.keys.size(1))
            with sdpa_kernel(GPU_KERNELS) if queries.is_cuda else nullcontext():
                mixed = scaled_dot_product_attention(heads, *keys[:2], laid_out(keys.mask), dropout)
    return mixed.transpose(1, 2).to(queries.dtype, memory_format=torch.contiguous_format).flatten(2)


def additive_attention(queries: Tensor, keys: Keys, energy: Tensor) -> tuple[Tensor, Tensor]:
    """softmax(energy · tanh(query + key) + mask), and the values that it mixes.

    The queries are (B, W, A), and the keys (B, S, A).
    """
    # tanh(x) = 2 sigmoid(2x) - 1, the softmax ignores the -1, and sigmoid is thrice as fast.
    gates = torch.add(2 * laid_out(queries)[:, :, None], keys.keys[:, None], alpha=2).sigmoid_()
    with torch.autocast("cpu", enabled=False):
        # As one row times a matrix. ONNX Runtime takes 30 times as long over `gates @ energy`.
        scores = linear(2 * laid_out(energy)[None], gates.view(-1, int(energy.size(0))))
        weights = _softmax(keys.mask + scores.view(gates.shape[:3]))
        return weights, (weights @ keys.values).to(energy.dtype)


def _softmax(scores: Tensor) -> Tensor:
    if not scores.is_cpu or torch.jit.is_tracing() or scores.size(-1) >= SOFTMAX_LANES:
        return scores.softmax(dim=-1)
    spare = SOFTMAX_LANES - scores.size(-1)
    return pad(scores, (0, spare), value=-math.inf).softmax(dim=-1)[..., :-spare]
