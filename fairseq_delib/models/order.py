"""Text from right to left. EOS and padding stay in their places."""

import torch
from fairseq.data import Dictionary
from torch import Tensor

ORDERS = ("forward", "reversed")


def word_order(tokens: Tensor, dictionary: Dictionary, reverse: bool) -> Tensor:
    """Where each of `tokens` (B, T) goes, which is also where each place takes its token from."""
    positions = torch.arange(tokens.size(1), device=tokens.device).expand_as(tokens)
    if not reverse:
        return positions
    words = tokens.ne(dictionary.pad()) & tokens.ne(dictionary.eos())
    ranks = words.cumsum(dim=1)
    return torch.where(words, positions + ranks[:, -1:] + 1 - 2 * ranks, positions)
