"""Choosing words from a distribution over the vocabulary."""

import math

import torch
from torch import Tensor

LARGEST_GROUP = 64


def top_k(scores: Tensor, k: int | Tensor) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)` for a (B, N) tensor. `k` is a tensor only while this is traced.

    The k best values lie in the k groups with the best maxima, and maxima are vectorised.
    """
    columns, size = int(scores.size(1)), _group_size(scores)
    if size == 1:
        return scores.topk(k)  # type: ignore[arg-type]
    count = columns // size  # Group g holds the columns g, g + count, g + 2 count, ...
    maxima = scores.view(-1, size, count).amax(dim=1)
    best_groups = maxima.topk(torch.as_tensor(k).clamp(max=count), sorted=False).indices  # type: ignore[arg-type]
    candidates = (best_groups[:, :, None] + torch.arange(0, columns, count)).flatten(1)
    values, places = scores.gather(1, candidates).topk(k)  # type: ignore[arg-type]
    return values, candidates.gather(1, places)


def draw(probs: Tensor) -> Tensor:
    """`probs.multinomial(1)` for a (B, V) tensor: first a group of words, and then one of them."""
    if not probs.is_cpu:  # A GPU's running sums need not rise, so a banned word could be drawn.
        return probs.multinomial(1)
    groups = probs.view(len(probs), _group_size(probs), -1)
    group = _draw(groups.sum(dim=2))
    words = groups[torch.arange(len(probs), device=probs.device), group[:, 0]]
    return group * groups.size(2) + _draw(words)


def _draw(weights: Tensor) -> Tensor:
    """From one random number a row instead of one a word."""
    totals = weights.cumsum(dim=1)
    # In (0, total], so that a word of probability zero is never the first to reach it.
    points = (1 - torch.rand_like(totals[:, :1])) * totals[:, -1:]
    return torch.searchsorted(totals, points).clamp_(max=weights.size(1) - 1)


def _group_size(scores: Tensor) -> int:
    """A divisor of the columns. fairseq rounds its dictionaries up to a multiple of 8."""
    columns = int(scores.size(1))
    largest = min(LARGEST_GROUP, math.isqrt(columns)) if scores.is_cpu else 1
    return max(size for size in range(1, largest + 1) if columns % size == 0)
