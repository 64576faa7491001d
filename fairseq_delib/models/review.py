"""The review network (Yang et al. 2016), one of Xia et al.'s baselines."""

from dataclasses import dataclass

import torch
from fairseq.data import Dictionary
from torch import Tensor, nn

from fairseq_delib.models.config import setting
from fairseq_delib.models.encoder import Encoder
from fairseq_delib.models.memory import Encoded, Memory
from fairseq_delib.models.module_list import module_list
from fairseq_delib.models.recurrent import RecurrentConfig, RecurrentEncoder
from fairseq_delib.models.recurrent_layers import AttentiveCell


@dataclass(frozen=True)
class ReviewConfig(RecurrentConfig):
    reviewers: int = setting(4, "review steps, each with weights of its own")

    def build_encoder(self, dictionary: Dictionary, embedding: nn.Embedding) -> Encoder:
        return ReviewEncoder(self, dictionary, embedding)


class ReviewEncoder(RecurrentEncoder):
    """Attentive-input reviewers: f_t = RNN_t(attention_t(source, f_t-1), f_t-1).

    The decoder attends to the thought vectors f_t in place of the source, and starts from the last.
    """

    remembers_words = False

    def __init__(
        self, config: ReviewConfig, dictionary: Dictionary, embedding: nn.Embedding
    ) -> None:
        super().__init__(config, dictionary, embedding)
        dim = config.decoder_hidden_size
        self.reviewers = module_list(
            AttentiveCell(config.cell, 0, dim, self.memory_dims) for _ in range(config.reviewers)
        )
        self.memory_dims = (dim,)

    def encode(self, tokens: Tensor, padding: Tensor) -> Encoded:
        source = super().encode(tokens, padding)
        assert source.initial is not None
        state, thoughts = source.initial[:, 0].unbind(dim=1), []
        no_word = state[0].new_empty(len(tokens), 0)
        for reviewer in self.reviewers:
            thought, _, state = reviewer(no_word, None, state, reviewer.prepare(source.memories))
            thoughts.append(thought)
        memory = Memory(torch.stack(thoughts, dim=1), padding.new_zeros(len(tokens), len(thoughts)))
        return Encoded((memory,), self.initial_state(thoughts[-1]))
