"""Choosing words from a distribution over the vocabulary."""

import math

import torch
from torch import Tensor

LARGEST_GROUP = 64


def top_k(scores: Tensor, k: int | Tensor) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)` for a (B, N) tensor. `k` is a tensor only while this is traced.

    The k best values lie in the k groups with the best maxima, and maxima are vectorised.
    """
    columns = int(scores.size(1))
    sizes = range(1, min(LARGEST_GROUP, math.isqrt(columns)) + 1)
    size = max(size for size in sizes if columns % size == 0)
    if not scores.is_cpu or size == 1:
        return scores.topk(k)  # type: ignore[arg-type]
    count = columns // size  # Group g holds the columns g, g + count, g + 2 count, ...
    maxima = scores.view(-1, size, count).amax(dim=1)
    best_groups = maxima.topk(torch.as_tensor(k).clamp(max=count), sorted=False).indices  # type: ignore[arg-type]
    candidates = (best_groups[:, :, None] + torch.arange(0, columns, count)).flatten(1)
    values, places = scores.gather(1, candidates).topk(k)  # type: ignore[arg-type]
    return values, candidates.gather(1, places)


def draw(probs: Tensor) -> Tensor:
    """`probs.multinomial(1)` for a (B, V) tensor, from one random number a row instead of V."""
    totals = probs.cumsum(dim=1)
    # In (0, total], so that a word of probability zero is never the first to reach it.
    points = (1 - torch.rand_like(totals[:, :1])) * totals[:, -1:]
    return torch.searchsorted(totals, points).clamp_(max=probs.size(1) - 1)
