"""The deliberation network's objective: Eq. 3 of Xia et al., by Monte Carlo."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import ChoiceEnum, FairseqDataclass
from fairseq.tasks import FairseqTask
from omegaconf import II
from torch import Tensor

from fairseq_delib.criterions.one_pass import Result, batch_counts, total
from fairseq_delib.criterions.options import DraftSearch, option
from fairseq_delib.criterions.policy_gradient import (
    draw_outputs,
    leave_one_out,
    score_function_loss,
)
from fairseq_delib.errors import require
from fairseq_delib.models.memory import Encoded
from fairseq_delib.models.model import Deliberated, DeliberationModel
from fairseq_delib.ops.dropout import without_dropout
from fairseq_delib.search.settings import SearchSettings, Symbols
from fairseq_delib.search.step import Reader

Estimator: Any = ChoiceEnum(["stable", "paper"])


@dataclass
class LowerBoundConfig(FairseqDataclass):
    estimator: Estimator = option(
        "stable",
        "paper: Algorithm 1 as printed; stable: with a baseline, and with the first pass's "
        "likelihood of the reference",
    )
    reward_weight: float = option(0.1, "stable only: weight of G1, the reward's gradient")
    first_pass_weight: float = option(1.0, "stable only: weight of the first pass's likelihood")
    label_smoothing: float = option(0.0, "label smoothing of the references")
    train_drafts: int = option(1, "drafts for each training sentence")
    train_draft_search: DraftSearch = option("sample", "how training drafts are made")
    train_draft_beam: int = option(2, "beam of searched drafts, which validation always uses")
    train_draft_max_len_a: float = option(2.0, "a training draft has at most ax + b words")
    train_draft_max_len_b: int = option(10, "a training draft has at most ax + b words")
    sentence_avg: bool = II("optimization.sentence_avg")

    def check(self) -> None:
        require(0 <= self.label_smoothing < 1, "--label-smoothing must be in [0, 1)")
        require(
            self.train_drafts >= 1 and self.train_draft_beam >= 1,
            "--train-drafts and --train-draft-beam must be at least 1",
        )
        require(
            min(self.reward_weight, self.first_pass_weight) >= 0,
            "--reward-weight and --first-pass-weight cannot be negative",
        )
        require(
            min(self.train_draft_max_len_a, self.train_draft_max_len_b) >= 0,
            "--train-draft-max-len-a and --train-draft-max-len-b cannot be negative",
        )
        require(
            self.train_draft_search == "sample" or self.train_drafts <= self.train_draft_beam,
            f"--train-drafts {self.train_drafts} needs a --train-draft-beam at least as wide",
        )


def teaches_first_pass(cfg: Any) -> bool:
    """Whether the loss has the first pass's own likelihood, which alone can teach it an order."""
    return bool(cfg.estimator == "stable" and cfg.first_pass_weight)


@register_criterion("deliberation_lower_bound", dataclass=LowerBoundConfig)
class DeliberationLowerBound(FairseqCriterion):
    """Minimises -Σ_y' P₁(y' | x) log P₂(y | y', x), with drafts y' from the first pass."""

    def __init__(self, cfg: LowerBoundConfig, task: FairseqTask) -> None:
        super().__init__(task)
        LowerBoundConfig.check(cfg)  # `cfg` has the fields but not the methods.
        self.cfg = cfg
        self.symbols = Symbols.of(task.target_dictionary)
        self.search = SearchSettings(
            beam=cfg.train_draft_beam,
            max_len_a=cfg.train_draft_max_len_a,
            max_len_b=cfg.train_draft_max_len_b,
            min_len=0,
        )

    def forward(
        self, model: DeliberationModel, sample: dict[str, Any], reduce: bool = True
    ) -> Result:
        cfg, target = self.cfg, sample["target"]
        limits = self.search.length_limits(
            sample["net_input"]["src_lengths"], model.max_decoder_positions()
        )
        turned, given = model.first_pass.turned, sample.get("drafts")
        draft: Any = partial(self.make_drafts, model, limits)
        if given is not None:
            draft = turned(model.first_pass.shortened(given))
        passes: Deliberated = model(**sample["net_input"], draft=draft, features_only=True)
        count = len(passes.drafts) // len(target)

        # G2 and the first term of Ge in Eq. 4.
        second = passes.second.likelihood(target.repeat_interleave(count, 0), cfg.label_smoothing)
        rewards = second.log_probs.sum(dim=1).view(-1, count)
        stable = cfg.estimator == "stable"
        with torch.set_grad_enabled(stable and torch.is_grad_enabled()):
            first = passes.first.likelihood(turned(target), cfg.label_smoothing)
        advantages = centre(rewards, first.log_probs.sum(dim=1)) if stable else rewards

        loss = second.loss / count
        if stable:
            loss = loss + cfg.first_pass_weight * first.loss
        reward_weight = cfg.reward_weight if stable else 1.0
        # G1 and the second term of Ge, which are zero for drafts that the first pass did not make.
        if torch.is_grad_enabled() and reward_weight and given is None:
            weights = advantages.flatten() * reward_weight / count
            loss = loss + score_function_loss(
                passes.drafting,
                passes.drafts,
                weights,
                limits.repeat_interleave(count),
                self.symbols,
            )

        counts = batch_counts(sample, cfg.sentence_avg)
        log = {
            # `loss` picks the best checkpoint, so it is a likelihood and not the surrogate.
            "loss": second.loss.detach() / count,
            "nll_loss": -rewards.sum() / count,
            "first_nll_loss": -first.log_probs.sum(),
            "draft_tokens": (~passes.drafting.padding).sum() / count,
            "reward_sum": advantages.sum() / count,
            "reward_squares": advantages.square().sum() / count,
            **counts,
        }
        return loss, counts["sample_size"], log

    @torch.no_grad()
    def make_drafts(self, model: DeliberationModel, limits: Tensor, encoded: Encoded) -> Tensor:
        """(B * K, T). Validation searches, so that its loss is that of decoding, and repeatable."""
        count = self.cfg.train_drafts if model.training else 1
        sampled = model.training and self.cfg.train_draft_search == "sample"
        with without_dropout(model.first_pass):
            reader = Reader(model.first_pass, encoded)
            return draw_outputs(
                reader, self.symbols, limits, count, None if sampled else self.search
            )

    @staticmethod
    def reduce_metrics(logging_outputs: list[dict[str, Any]]) -> None:
        summed = partial(total, logging_outputs)
        size, tokens, sentences = summed("sample_size"), summed("ntokens"), summed("nsentences")
        metrics.log_scalar("loss", summed("loss") / size / math.log(2), size, round=3)
        for key in ("nll_loss", "first_nll_loss"):
            metrics.log_scalar(key, summed(key) / tokens / math.log(2), tokens, round=3)
        metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))
        metrics.log_scalar("draft_len", summed("draft_tokens") / sentences, sentences, round=1)
        variance = summed("reward_squares") / sentences - (summed("reward_sum") / sentences) ** 2
        metrics.log_scalar("reward_std", math.sqrt(max(variance, 0.0)), sentences, round=3)

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def centre(rewards: Tensor, first_pass: Tensor) -> Tensor:
    """Subtract from each reward (B, K) a baseline that does not depend on its draft.

    The baseline is the mean reward of the sentence's other drafts. A lone draft has none, so its
    baseline is the `first_pass`'s log-likelihood (B,) of the same reference, plus the mean gain
    over that in the batch's other sentences.
    """
    if rewards.size(1) > 1:
        return leave_one_out(rewards)
    gains = rewards - first_pass[:, None]
    return leave_one_out(gains.T).T if len(gains) > 1 else gains
