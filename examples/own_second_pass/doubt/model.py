"""A second pass that is told which words of the draft the first pass was unsure of."""

import torch
from fairseq.data import Dictionary
from torch import Tensor, nn

from fairseq_delib.models.config import ModelConfig
from fairseq_delib.models.memory import Encoded, Memory
from fairseq_delib.models.model import DeliberationModel
from fairseq_delib.models.prediction import Prediction


class DoubtModel(DeliberationModel):
    """Adds (1 - P(word j)) times a learned vector to position j of the draft's memory."""

    def __init__(self, config: ModelConfig, source: Dictionary, target: Dictionary) -> None:
        super().__init__(config, source, target)
        width = self.first_pass.state_dim + config.decoder_embed_dim
        # In the second pass, because that is where --warm-start expects weights that are new.
        self.second_pass.doubt = nn.Parameter(torch.zeros(width))

    def read_draft(self, encoded: Encoded, draft: Tensor) -> tuple[Encoded, Prediction]:
        """Training, search and scoring all read a draft (B, T) through this method."""
        with_draft, drafting = super().read_draft(encoded, draft)
        plain = with_draft.memories[-1]
        with torch.no_grad():  # The first pass should not learn to signal with its probabilities.
            certainty = drafting.logits().softmax(dim=2).gather(2, draft[:, :, None])
        values = plain.values + (1 - certainty) * self.second_pass.doubt
        return encoded.with_memory(Memory(values, plain.padding)), drafting
