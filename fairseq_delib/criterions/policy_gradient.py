"""The gradient of an expected reward with respect to the decoder that made the samples."""

import torch
from torch import Tensor

from fairseq_delib.models.prediction import Prediction
from fairseq_delib.ops.cross_entropy import without_words
from fairseq_delib.search.beam import beam_search
from fairseq_delib.search.sampling import sample
from fairseq_delib.search.settings import SearchSettings, Symbols
from fairseq_delib.search.step import Reader


def draw_outputs(
    reader: Reader, symbols: Symbols, limits: Tensor, count: int, search: SearchSettings | None
) -> Tensor:
    """`count` outputs for each sentence, (B * count, T): the best of `search`, or else samples."""
    if search:
        outputs = beam_search([reader], symbols, search, limits).best(count).to(limits.device)
    else:
        owners = torch.arange(len(limits), device=limits.device).repeat_interleave(count)
        outputs = sample(reader.select(owners), symbols, limits[owners])
    # Older torch would reuse the weights that it converted here, which pass on no gradient.
    torch.clear_autocast_cache()
    return outputs


def leave_one_out(rewards: Tensor) -> Tensor:
    """Centre each reward on the mean of the others in its row: (B, K) -> (B, K), K >= 2.

    With independent samples, a reward's baseline does not depend on its own sample, so the
    gradient stays unbiased.
    """
    others = (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.size(1) - 1)
    return rewards - others


def score_function_loss(
    prediction: Prediction, samples: Tensor, rewards: Tensor, limits: Tensor, symbols: Symbols
) -> Tensor:
    """-Σ reward · log P(sample), for constant `rewards` (B,) and `samples` (B, T).

    P is the distribution that `search.sampling.sample` draws from: banned words have no share in
    it, and the EOS after `limits` (B,) words is certain.
    """
    chosen = torch.arange(samples.size(1), device=samples.device) < limits[:, None]
    bias = without_words(prediction.bias, prediction.weight, symbols.banned.to(samples.device))
    return (
        prediction._replace(bias=bias).likelihood(samples, weights=rewards[:, None] * chosen).loss
    )
