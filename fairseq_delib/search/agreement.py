"""The final choice, in which the first pass has a say.

Decoders that write in opposite directions make different mistakes, and each can notice the other's.
So the hypotheses of both searches are scored by both passes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from fairseq_delib.search.beam import Hypotheses
from fairseq_delib.search.ensemble import text_log_probs
from fairseq_delib.search.settings import SearchSettings
from fairseq_delib.search.step import Reader

# A pass's readers, and what its search found.
Search = tuple[Sequence[Reader], Hypotheses]


@torch.no_grad()
def agree(first: Search, second: Search, weight: float, settings: SearchSettings) -> Hypotheses:
    """Rank by a mean in which the first pass has `weight`. `log_probs` stay the second's."""
    (first_readers, drafts), (second_readers, finals) = first, second
    padding = second_readers[0].decoder.dictionary.pad()
    width = max(int(found.lengths.max()) for found in (drafts, finals))
    drafts, finals = (_widened(found, width, padding) for found in (drafts, finals))
    repeated = (drafts.tokens[:, :, None] == finals.tokens[:, None]).all(dim=3).any(dim=2)
    lengths = torch.cat([finals.lengths, drafts.lengths.masked_fill(repeated, 0)], dim=1)

    by_first = _scored(first_readers, finals.tokens, finals.lengths > 0, settings)
    by_first = torch.cat([by_first, drafts.log_probs], dim=1)
    by_second = _scored(second_readers, drafts.tokens, (drafts.lengths > 0) & ~repeated, settings)
    by_second = torch.cat([finals.log_probs, by_second], dim=1)
    totals = torch.lerp(by_second.sum(dim=2), by_first.sum(dim=2), weight)
    scores = torch.where(lengths > 0, totals / lengths**settings.length_penalty, -torch.inf)

    rows = torch.arange(len(scores))[:, None]
    order = scores.argsort(dim=1, descending=True, stable=True)[:, : settings.beam]
    parts = (torch.cat([finals.tokens, drafts.tokens], dim=1), by_second, scores, lengths)
    return Hypotheses(*(part[rows, order] for part in parts))


def _widened(found: Hypotheses, width: int, padding: int) -> Hypotheses:
    extra = (0, width - found.tokens.size(2))
    tokens, log_probs = pad(found.tokens, extra, value=padding), pad(found.log_probs, extra)
    return Hypotheses(tokens, log_probs, found.scores, found.lengths)


def _scored(
    readers: Sequence[Reader], texts: Tensor, wanted: Tensor, settings: SearchSettings
) -> Tensor:
    """What a search would give each word of the `wanted` (B, K) among `texts` (B, K, T)."""
    decoder = readers[0].decoder
    log_probs, device = torch.zeros(texts.shape), decoder.output.weight.device
    if wanted.any():
        owners = wanted.nonzero()[:, 0].to(device)
        readers = [reader.select(owners) for reader in readers]
        found = text_log_probs(readers, texts[wanted].to(device), settings.temperature)
        log_probs[wanted] = found.float().cpu()
        log_probs[texts == decoder.dictionary.unk()] -= settings.unkpen
    return log_probs
