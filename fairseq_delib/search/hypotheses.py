"""What a search found."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fairseq_delib.models.decoder import Decoder


@dataclass(frozen=True)
class Hypotheses:
    """Each sentence's K finished hypotheses, best first, on the CPU."""

    tokens: Tensor  # (B, K, T), ending with EOS, then padding
    log_probs: Tensor  # (B, K, T), 0 on padding
    scores: Tensor  # (B, K), -inf where the search found fewer than K
    lengths: Tensor  # (B, K)
    # If asked for: the words that each token was chosen from, and their log-probabilities.
    offers: tuple[Tensor, ...] = ()  # (B, K, T, N) each

    @staticmethod
    def given(text: Tensor, log_probs: Tensor, pad: int) -> "Hypotheses":
        """One for each sentence, from `text` and `log_probs` (B, T)."""
        lengths = text.ne(pad).sum(dim=1)
        text, log_probs, lengths = (part[:, None].cpu() for part in (text, log_probs, lengths))
        return Hypotheses(text, log_probs, log_probs.sum(dim=2) / lengths, lengths)

    def turned(self, writer: Decoder) -> "Hypotheses":
        """In reading order, from the order in which `writer` wrote them."""
        if not writer.reverses:
            return self
        order = writer.word_order(self.tokens.flatten(0, 1)).view_as(self.tokens)
        tokens, log_probs = self.tokens.gather(2, order), self.log_probs.gather(2, order)
        offers = tuple(part.take_along_dim(order[..., None], 2) for part in self.offers)
        return Hypotheses(tokens, log_probs, self.scores, self.lengths, offers)

    def best(self, count: int = 1) -> Tensor:
        """(B * count, T). Where there are too few hypotheses, the best one stands in."""
        tokens = self.tokens[:, :count, : int(self.lengths[:, :count].max())]
        found = self.lengths[:, :count, None] > 0
        return torch.where(found, tokens, tokens[:, :1]).flatten(0, 1)
