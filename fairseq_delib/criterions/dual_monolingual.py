"""Dual learning on monolingual text (He et al. 2016, Algorithm 1): translate, then reconstruct."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from fairseq import metrics
from fairseq.criterions import register_criterion
from fairseq.tasks import FairseqTask
from torch import Tensor

from fairseq_delib.criterions.dual import DualConfig, DualCriterion
from fairseq_delib.criterions.one_pass import Result, total
from fairseq_delib.criterions.options import DraftSearch, option
from fairseq_delib.criterions.policy_gradient import (
    draw_outputs,
    leave_one_out,
    score_function_loss,
)
from fairseq_delib.errors import require
from fairseq_delib.models.decoder import Decoder
from fairseq_delib.models.dual import OTHER_SIDE, DualModel, Monolingual, RoundTrip
from fairseq_delib.models.memory import Encoded
from fairseq_delib.search.ensemble import Reader
from fairseq_delib.search.settings import SearchSettings, Symbols

ROUND_TRIP_MEANS = ("lm_reward", "reconstruction_reward", "output_len")


@dataclass
class DualMonolingualConfig(DualConfig):
    lm_reward_weight: float = option(0.005, "alpha, the language model's share of the reward")
    bilingual_weight: float = option(1.0, "weight of the bilingual text's likelihood")
    train_outputs: int = option(2, "K, the translations of each monolingual sentence")
    train_output_search: DraftSearch = option("sample", "K samples, or a beam of K")
    train_output_max_len_a: float = option(2.0, "a translation has at most ax + b words")
    train_output_max_len_b: int = option(10, "a translation has at most ax + b words")

    def check(self) -> None:
        require(0 <= self.lm_reward_weight <= 1, "--lm-reward-weight must be in [0, 1]")
        require(0 <= self.bilingual_weight < math.inf, "--bilingual-weight must be 0 or more")
        require(
            self.train_outputs >= 2,
            "--train-outputs must be at least 2: each reward is centred on the others",
        )
        require(
            0 <= self.train_output_max_len_a < math.inf and self.train_output_max_len_b >= 0,
            "--train-output-max-len-a and --train-output-max-len-b must be 0 or more",
        )


@register_criterion("dual_monolingual", dataclass=DualMonolingualConfig)
class DualMonolingual(DualCriterion):
    """Maximises Σ_t P(t | s) [α log LM(t) + (1 - α) log P(s | t)] and the bilingual likelihood."""

    cfg: DualMonolingualConfig

    def __init__(self, cfg: DualMonolingualConfig, task: FairseqTask) -> None:
        super().__init__(cfg, task)
        DualMonolingualConfig.check(cfg)  # `cfg` has the fields but not the methods.
        self.symbols = {side: Symbols.of(words) for side, words in task.dictionaries.items()}
        self.search = SearchSettings(
            beam=cfg.train_outputs,
            max_len_a=cfg.train_output_max_len_a,
            max_len_b=cfg.train_output_max_len_b,
            min_len=0,
        )

    def forward(self, model: DualModel, sample: dict[str, Any], reduce: bool = True) -> Result:
        """The task adds `sample["monolingual"]`, by side, to training batches only."""
        texts, limits = {}, {}
        for side, sentences in sample.get("monolingual", {}).items():
            other = OTHER_SIDE[side]
            lengths = sentences.ne(self.padding_idx).sum(dim=1)
            limits[side] = self.search.length_limits(lengths, self.task.positions[other])
            translate = partial(self.translate, self.symbols[other], limits[side])
            texts[side] = Monolingual(sentences, translate)

        predicted, pairs = self.run(model, sample, texts)
        loss, log = self.cfg.bilingual_weight * pairs.loss, self.bilingual_log(pairs)
        for side, trip in predicted.round_trips.items():
            trip_loss, sums = self.round_trip_loss(trip, OTHER_SIDE[side], limits[side])
            loss = loss + trip_loss
            log |= {key: log.get(key, 0) + value for key, value in sums.items()}
        return loss, log["sample_size"], log

    @torch.no_grad()
    def translate(
        self, symbols: Symbols, limits: Tensor, decoder: Decoder, encoded: Encoded
    ) -> Tensor:
        """K outputs for each sentence: (B * K, T)."""
        search = self.search if self.cfg.train_output_search == "beam" else None
        return draw_outputs(
            Reader(decoder, encoded), symbols, limits, self.cfg.train_outputs, search
        )

    def round_trip_loss(
        self, trip: RoundTrip, output_side: str, limits: Tensor
    ) -> tuple[Tensor, dict[str, Any]]:
        """A surrogate with both of Algorithm 1's gradients, and the sums to log."""
        alpha, count = self.cfg.lm_reward_weight, self.cfg.train_outputs
        reconstruction = trip.reconstruction.likelihood(trip.originals)
        fluency = self.task.language_models[output_side].score(trip.outputs)
        fidelity = reconstruction.log_probs.sum(dim=1)
        rewards = alpha * fluency + (1 - alpha) * fidelity
        # Every reward is negative, so uncentred they would all push their outputs down.
        advantages = leave_one_out(rewards.view(-1, count)).flatten()
        policy = score_function_loss(
            trip.translation,
            trip.outputs,
            advantages,
            limits.repeat_interleave(count),
            self.symbols[output_side],
        )
        sums = {
            "outputs": len(trip.outputs),
            "lm_reward": fluency.sum(),
            "reconstruction_reward": fidelity.sum(),
            "output_len": trip.outputs.ne(self.padding_idx).sum(),
            "reward_squares": advantages.square().sum(),
        }
        return (policy + (1 - alpha) * reconstruction.loss) / count, sums

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logging_outputs)
        if count := total(logging_outputs, "outputs"):
            for key in ROUND_TRIP_MEANS:
                metrics.log_scalar(key, total(logging_outputs, key) / count, count, round=2)
            spread = math.sqrt(total(logging_outputs, "reward_squares") / count)
            metrics.log_scalar("reward_std", spread, count, round=3)
