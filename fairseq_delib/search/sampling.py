"""Drafts drawn from the first pass's own distribution."""

import torch
from torch import Tensor

from fairseq_delib.ops.cross_entropy import without_words
from fairseq_delib.ops.linear import linear
from fairseq_delib.ops.precision import sum_dtype
from fairseq_delib.ops.selection import draw
from fairseq_delib.search.ensemble import worth_dropping
from fairseq_delib.search.settings import Symbols
from fairseq_delib.search.step import Reader


@torch.no_grad()
def sample(reader: Reader, symbols: Symbols, limits: Tensor) -> Tensor:
    """One sample a sentence: (B, T), each ending with EOS.

    The softmax is over the words that are not banned, and after `limits` (B,) words EOS is certain.
    """
    decoding, output = reader.decoder.start(reader.encoded), reader.decoder.output
    bias = without_words(output.bias, output.weight, symbols.banned.to(limits.device))
    samples = limits.new_full((len(limits), int(limits.max()) + 1), symbols.pad)
    owners = torch.arange(len(limits), device=limits.device)
    words = limits.new_full((len(limits), 1), symbols.eos)
    finished = torch.zeros_like(words, dtype=torch.bool)

    for step in range(samples.size(1)):
        logits = linear(decoding.step(words), output.weight, bias)
        words = draw(logits.softmax(dim=1, dtype=sum_dtype(logits.dtype)))
        words.masked_fill_(limits[:, None] == step, symbols.eos).masked_fill_(finished, symbols.pad)
        samples[owners, step] = words[:, 0]
        finished |= words == symbols.eos
        count = int(finished.sum())
        if count == len(words):
            break
        if worth_dropping(count, len(words)):
            going = (~finished[:, 0]).nonzero()[:, 0]
            owners, words, limits, finished = (x[going] for x in (owners, words, limits, finished))
            decoding.select(going)
    return samples[:, : step + 1]
