"""From pieces of text to a model's input."""

from collections.abc import Sequence

import torch
from fairseq.data import Dictionary
from torch import Tensor

from fairseq_delib.text.codec import Segment


def numbered(pieces: list[str], dictionary: Dictionary) -> tuple[int, ...]:
    return *map(dictionary.index, pieces), dictionary.eos()


def padded(texts: Sequence[list[str]], dictionary: Dictionary, device: torch.device) -> Tensor:
    rows = [numbered(pieces, dictionary) for pieces in texts]
    width, pad = max(map(len, rows)), (dictionary.pad(),)
    return torch.tensor([row + pad * (width - len(row)) for row in rows], device=device)


def padded_drafts(
    segments: Sequence[Segment], dictionary: Dictionary, device: torch.device
) -> Tensor | None:
    drafts = [segment.draft for segment in segments if segment.draft is not None]
    return padded(drafts, dictionary, device) if drafts else None
