"""A decoder's teacher-forced output, one step short of the logits."""

from typing import NamedTuple

from torch import Tensor

from fairseq_delib.ops.cross_entropy import Targets, cross_entropy
from fairseq_delib.ops.linear import linear
from fairseq_delib.ops.packing import Packing


class Likelihood(NamedTuple):
    loss: Tensor  # a differentiable sum over the tokens
    log_probs: Tensor  # (B, T) without gradient, 0 on padding


class Prediction(NamedTuple):
    """A tuple, so that DistributedDataParallel finds the tensors in it."""

    packing: Packing
    padding: Tensor  # (B, T)
    states: Tensor  # (N, H)
    features: Tensor  # (N, E), the output layer's input
    weight: Tensor  # (V, E)
    bias: Tensor | None  # (V,)

    def logits(self) -> Tensor:
        """(B, T, V). Training uses `likelihood`, which never holds them all."""
        return self.packing.unpack(linear(self.features, self.weight, self.bias))

    def tempered(self, temperature: float) -> "Prediction":
        """With its logits divided by `temperature`."""
        bias = None if self.bias is None else self.bias / temperature
        return self._replace(features=self.features / temperature, bias=bias)

    def likelihood(
        self, target: Tensor, smoothing: float = 0.0, weights: Tensor | None = None
    ) -> Likelihood:
        """Score `target` (B, T). `weights` (B, T) scales each token's part in the loss."""
        weights = ~self.padding if weights is None else weights.masked_fill(self.padding, 0)
        targets = Targets(self.packing.pack(target), self.packing.pack(weights), smoothing)
        loss, log_probs = cross_entropy(self.features, self.weight, self.bias, targets)
        return Likelihood(loss, self.packing.unpack(log_probs).masked_fill(self.padding, 0))
