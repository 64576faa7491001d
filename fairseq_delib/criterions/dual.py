"""What both forms of dual learning share: the likelihood of bilingual text in each direction."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import FairseqTask
from omegaconf import II
from torch import Tensor

from fairseq_delib.criterions.one_pass import total
from fairseq_delib.criterions.options import option
from fairseq_delib.errors import require
from fairseq_delib.models.dual import DualModel, DualPrediction, Monolingual
from fairseq_delib.models.encoder import pad_on_right
from fairseq_delib.models.prediction import Likelihood


@dataclass
class DualConfig(FairseqDataclass):
    label_smoothing: float = option(0.0, "label smoothing of the bilingual text")
    sentence_avg: bool = II("optimization.sentence_avg")


class Bilingual(NamedTuple):
    """Pairs (x, y), padded on the right, with their likelihood in each direction."""

    source: Tensor  # (B, S)
    target: Tensor  # (B, T)
    forward: Likelihood
    backward: Likelihood

    @property
    def loss(self) -> Tensor:
        return self.forward.loss + self.backward.loss


class DualCriterion(FairseqCriterion):
    """The language models stay with the task: DDP would wrap a criterion that had modules."""

    def __init__(self, cfg: DualConfig, task: FairseqTask) -> None:
        super().__init__(task)
        require(hasattr(task, "language_models"), "this --criterion needs --task dual_learning")
        require(0 <= cfg.label_smoothing < 1, "--label-smoothing must be in [0, 1)")
        self.cfg = cfg

    def run(
        self, model: DualModel, sample: dict[str, Any], monolingual: Mapping[str, Monolingual]
    ) -> tuple[DualPrediction, Bilingual]:
        source, target = sample["net_input"]["src_tokens"], sample["target"]
        # fairseq pads sources on the left, but here a decoder also writes them.
        source = pad_on_right(source, self.padding_idx)
        predicted: DualPrediction = model(source, target, monolingual)
        forward = predicted.forward.likelihood(target, self.cfg.label_smoothing)
        backward = predicted.backward.likelihood(source, self.cfg.label_smoothing)
        return predicted, Bilingual(source, target, forward, backward)

    def bilingual_log(self, pairs: Bilingual) -> dict[str, Any]:
        sources, targets = (int(x.ne(self.padding_idx).sum()) for x in (pairs.source, pairs.target))
        return {
            # `loss` picks the best checkpoint, so it is the likelihood and nothing else.
            "loss": pairs.loss.detach(),
            "forward_nll_loss": -pairs.forward.log_probs.sum(),
            "backward_nll_loss": -pairs.backward.log_probs.sum(),
            "forward_tokens": targets,
            "backward_tokens": sources,
            "ntokens": sources + targets,
            "nsentences": len(pairs.target),
            "sample_size": len(pairs.target) if self.cfg.sentence_avg else sources + targets,
        }

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        def log_bits(name: str, nats: float, count_key: str) -> None:
            count = total(logging_outputs, count_key)
            metrics.log_scalar(name, nats / count / math.log(2), count, round=3)

        forward = total(logging_outputs, "forward_nll_loss")
        backward = total(logging_outputs, "backward_nll_loss")
        log_bits("loss", total(logging_outputs, "loss"), "sample_size")
        log_bits("nll_loss", forward + backward, "ntokens")
        log_bits("forward_nll_loss", forward, "forward_tokens")
        log_bits("backward_nll_loss", backward, "backward_tokens")
        metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
