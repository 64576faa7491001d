"""Self-attention's keys and values during a search, which are never reordered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from fairseq_delib.ops.attention import Keys, additive_mask
from fairseq_delib.ops.traced_attention import append_and_attend


@dataclass
class Tree:
    """Each sentence's search tree, with a mask that shows a hypothesis its own ancestors.

    Following a beam then moves a row of the mask, and a sentence's hypotheses attend in one
    matrix product instead of one each.
    """

    nodes: list[Tensor]  # each layer's keys, then its values: (B, heads, nodes, d)
    ancestors: Tensor  # (B, W, nodes), 0 or -inf

    @staticmethod
    def empty(layers: int, like: Tensor) -> "Tree":
        """`like` is any keys (B, heads, S, d) of this batch."""
        return Tree([like[:, :, :0]] * 2 * layers, like[:, :1, :0, 0])

    def grow(self) -> list[Callable[[Tensor, Tensor, Tensor], Tensor]]:
        """Give each hypothesis a new node. Return, for each layer, the way to fill and read it."""
        hypotheses = torch.arange(self.ancestors.size(1), device=self.ancestors.device)
        own = additive_mask(hypotheses != hypotheses[:, None], self.ancestors.dtype)
        self.ancestors = torch.cat([self.ancestors, own.expand(self.ancestors.size(0), -1, -1)], 2)
        mask = self.ancestors[:, None]
        return [partial(self._attend, index, mask) for index in range(0, len(self.nodes), 2)]

    def _attend(
        self, index: int, mask: Tensor, queries: Tensor, keys: Tensor, values: Tensor
    ) -> Tensor:
        past = Keys(self.nodes[index], self.nodes[index + 1], mask)
        mixed, *self.nodes[index : index + 2] = append_and_attend(queries, keys, values, past)
        return mixed
