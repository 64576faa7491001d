"""fairseq's two cross-entropy criteria, computed without holding all the logits.

The classes keep fairseq's names, which a checkpoint must match to be resumed.
"""

from typing import Any

from fairseq.criterions import FairseqCriterion, cross_entropy, label_smoothed_cross_entropy
from torch import Tensor

from fairseq_delib.models.model import OnePassModel

# What a criterion returns: the loss, what to divide its gradient by, and the figures to log.
Result = tuple[Tensor, int, dict[str, Any]]


def batch_counts(sample: dict[str, Any], sentence_avg: bool) -> dict[str, int]:
    tokens, sentences = sample["ntokens"], len(sample["target"])
    size = sentences if sentence_avg else tokens
    return {"ntokens": tokens, "nsentences": sentences, "sample_size": size}


def total(logs: list[dict[str, Any]], key: str) -> float:
    return float(sum(log.get(key, 0) for log in logs))


class _Blockwise:
    sentence_avg: bool
    eps = 0.0

    def forward(self, model: OnePassModel, sample: dict[str, Any], reduce: bool = True) -> Result:
        prediction = model(**sample["net_input"], features_only=True)
        loss, log_probs = prediction.likelihood(sample["target"], self.eps)
        counts = batch_counts(sample, self.sentence_avg)
        log = {"loss": loss.detach(), "nll_loss": -log_probs.sum(), **counts}
        return loss, counts["sample_size"], log


class CrossEntropyCriterion(_Blockwise, cross_entropy.CrossEntropyCriterion):
    pass


class LabelSmoothedCrossEntropyCriterion(
    _Blockwise, label_smoothed_cross_entropy.LabelSmoothedCrossEntropyCriterion
):
    pass


def blockwise(stock: FairseqCriterion) -> FairseqCriterion:
    """Our form of `stock` if we have one that does all it was asked to, or else `stock`."""
    if type(stock) is cross_entropy.CrossEntropyCriterion:
        return CrossEntropyCriterion(stock.task, stock.sentence_avg)
    if type(stock) is label_smoothed_cross_entropy.LabelSmoothedCrossEntropyCriterion and not (
        stock.report_accuracy or stock.ignore_prefix_size
    ):
        return LabelSmoothedCrossEntropyCriterion(stock.task, stock.sentence_avg, stock.eps)
    return stock
