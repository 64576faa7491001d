"""Which words of the source and of the draft the last pass looked at."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fairseq_delib.models.encoder import pad_on_right
from fairseq_delib.models.model import Model
from fairseq_delib.search.step import Reader


class Weights(NamedTuple):
    """The mean over an ensemble's members, in reading order, with padding on the right."""

    over_source: Tensor | None  # (B, T, S), or None if no member attends to words
    over_draft: Tensor | None  # (B, T, T'), if the draft is given


def attention(
    models: Sequence[Model],
    readers: Sequence[Reader],
    source: Tensor,
    output: Tensor,
    draft: Tensor | None = None,
) -> Weights:
    """The attention with which each model's reader writes `output` (B, T) for `source` (B, S)."""
    over_source, over_draft = [], []
    for model, (decoder, encoded, _) in zip(models, readers, strict=True):
        encoder, weights = model.encoder, decoder.attention(output, encoded)
        if encoder.remembers_words:
            order = encoder.reading_order(pad_on_right(source, encoder.dictionary.pad()))
            over_source.append(weights[0].take_along_dim(order[:, None], 2))
        if draft is not None:
            order = model.first_pass.word_order(draft)
            over_draft.append(weights[-1].take_along_dim(order[:, None], 2))
    return Weights(_mean(over_source), _mean(over_draft))


def printed(weights: Tensor, kind: str) -> list[tuple[int, int]] | list[list[str]]:
    """One hypothesis's `weights` (T, S) as fairseq's "hard" or "soft" alignment."""
    if kind == "soft":
        return [[f"{weight:.6f}" for weight in row] for row in weights.tolist()]
    words = weights[:-1, :-1]  # EOS aligns with nothing.
    sources = words.argmax(dim=1).tolist() if words.numel() else []
    return [(source, target) for target, source in enumerate(sources)]


def _mean(members: list[Tensor]) -> Tensor | None:
    return torch.stack(members).float().mean(dim=0).cpu() if members else None
