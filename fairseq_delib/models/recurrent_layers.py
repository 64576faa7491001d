"""The recurrent backbones' layers. They take rows (N, D) in `TimeOrder`."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fairseq_delib.models.memory import Memory
from fairseq_delib.models.module_list import module_list
from fairseq_delib.models.watching import show
from fairseq_delib.ops.attention import Keys, additive_attention, additive_mask, laid_out
from fairseq_delib.ops.linear import Linear
from fairseq_delib.ops.recurrence import State, run_layer, stepper

# How many rows each step has, or None if all the rows are one step.
Sizes = Tensor | None

STATE_PARTS = {"gru": 1, "lstm": 2}


class AdditiveAttention(nn.Module):
    """Xia et al., Eq. 1: α_i ∝ exp(v · tanh(W_h h_i + W_s s)), context = Σ α_i h_i."""

    def __init__(self, state_dim: int, memory_dim: int) -> None:
        super().__init__()
        self.key = Linear(memory_dim, state_dim)
        self.query = Linear(state_dim, state_dim, bias=False)
        self.energy = nn.Parameter(torch.empty(state_dim))
        for weight in self.parameters():
            nn.init.uniform_(weight, -0.1, 0.1)

    def prepare(self, memory: Memory) -> Keys:
        keys, values = laid_out(self.key(memory.values)), laid_out(memory.values)
        return Keys(keys, values, additive_mask(memory.padding[:, None], keys.dtype))

    def forward(self, states: Tensor, keys: Keys) -> Tensor:
        """(B * W, H) -> (B * W, D)"""
        queries = self.query(states).view(keys.keys.size(0), -1, states.size(1))
        weights, contexts = additive_attention(queries, keys, self.energy)
        show(lambda: weights)
        return contexts.flatten(0, 1)


class AttentiveCell(nn.Module):
    """Xia et al., §2.2-2.3: attend from the old state, then s = RNN([word; contexts], old s)."""

    def __init__(self, cell: str, word_dim: int, dim: int, memory_dims: Sequence[int]) -> None:
        super().__init__()
        self.attentions = module_list(AdditiveAttention(dim, size) for size in memory_dims)
        kind = nn.GRUCell if cell == "gru" else nn.LSTMCell
        self.cell = kind(word_dim + sum(memory_dims), dim)

    def prepare(self, memories: Sequence[Memory]) -> list[Keys]:
        pairs = zip(self.attentions, memories, strict=True)
        return [attention.prepare(memory) for attention, memory in pairs]

    def forward(
        self, words: Tensor, sizes: Sizes, state: State, memories: Sequence[Keys]
    ) -> tuple[Tensor, Tensor, State]:
        """Return each row's state and contexts, and the last step's state."""
        outputs, inputs, counts = [], [], None if sizes is None else sizes.tolist()
        step = stepper(self.cell, counts)
        for word in [words] if counts is None else words.split(counts):
            if len(word) < len(state[0]):  # The shortest sentences have ended.
                state = tuple(part[: len(word)] for part in state)
                memories = [keys.select(slice(len(word))) for keys in memories]
            pairs = zip(self.attentions, memories, strict=True)
            x = torch.cat([word, *(attention(state[0], keys) for attention, keys in pairs)], dim=1)
            state = step(x, state)
            outputs.append(state[0])
            inputs.append(x)
        return torch.cat(outputs), torch.cat(inputs)[:, words.size(1) :], state


class Recurrence(nn.Module):
    """A layer with no attention, which runs whole sentences in one call (cuDNN's on a GPU)."""

    def __init__(self, cell: str, input_dim: int, dim: int, bidirectional: bool = False) -> None:
        super().__init__()
        self.rnn = (nn.GRU if cell == "gru" else nn.LSTM)(
            input_dim, dim, bidirectional=bidirectional
        )

    def forward(self, x: Tensor, sizes: Sizes, state: State = ()) -> tuple[Tensor, State]:
        """Return the rows' outputs and each sentence's final state, the backward one if any."""
        if sizes is not None:
            return run_layer(self.rnn, x, sizes, state)
        # A cell has none of the whole layer's cost of setting up.
        state = stepper(self.rnn)(x, state)
        return state[0], state
