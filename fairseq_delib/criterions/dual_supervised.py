"""Dual supervised learning (Xia et al. 2017, Algorithm 1): both directions agree on P(x, y)."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from fairseq import metrics
from fairseq.criterions import register_criterion
from fairseq.tasks import FairseqTask
from torch import Tensor

from fairseq_delib.criterions.dual import Bilingual, DualConfig, DualCriterion
from fairseq_delib.criterions.one_pass import Result, total
from fairseq_delib.criterions.options import option
from fairseq_delib.errors import require
from fairseq_delib.models.dual import DualModel, DualPrediction


@dataclass
class DualSupervisedConfig(DualConfig):
    duality_weight: float = option(0.01, "lambda, the weight of the squared duality gap")


@register_criterion("dual_supervised", dataclass=DualSupervisedConfig)
class DualSupervised(DualCriterion):
    """Minimises -log P(y | x) - log P(x | y) + λ gap²."""

    cfg: DualSupervisedConfig

    def __init__(self, cfg: DualSupervisedConfig, task: FairseqTask) -> None:
        super().__init__(cfg, task)
        require(0 <= cfg.duality_weight < math.inf, "--duality-weight must be 0 or more")

    def forward(self, model: DualModel, sample: dict[str, Any], reduce: bool = True) -> Result:
        predicted, pairs = self.run(model, sample, {})
        gaps = self.duality_gaps(pairs)
        loss = pairs.loss
        if torch.is_grad_enabled():
            loss = loss + self.cfg.duality_weight * squared_gap_surrogate(predicted, pairs, gaps)
        log = {**self.bilingual_log(pairs), "duality_gap": gaps.abs().sum()}
        return loss, log["sample_size"], log

    def duality_gaps(self, pairs: Bilingual) -> Tensor:
        """log P(x) + log P(y | x) - log P(y) - log P(x | y): (B,), without gradient."""
        marginals = self.task.language_models
        via_source = marginals["source"].score(pairs.source) + pairs.forward.log_probs.sum(dim=1)
        via_target = marginals["target"].score(pairs.target) + pairs.backward.log_probs.sum(dim=1)
        return via_source - via_target

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logging_outputs)
        count = total(logging_outputs, "nsentences")
        gap = total(logging_outputs, "duality_gap") / count
        metrics.log_scalar("duality_gap", gap, count, round=3)


def squared_gap_surrogate(predicted: DualPrediction, pairs: Bilingual, gaps: Tensor) -> Tensor:
    """Has the gradient of Σ gap², which is Σ 2 gap (∇ log P(y | x) - ∇ log P(x | y)).

    `likelihood` differentiates only a weighted sum, so the gap enters as each sentence's weight.
    """
    weights = 2 * gaps[:, None]
    forward = predicted.forward.likelihood(pairs.target, weights=weights.expand_as(pairs.target))
    backward = predicted.backward.likelihood(pairs.source, weights=weights.expand_as(pairs.source))
    return backward.loss - forward.loss
