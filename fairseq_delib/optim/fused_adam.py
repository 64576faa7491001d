"""fairseq's Adam update, run by torch's fused kernel on fairseq's own optimizer state."""

import math
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer
from fairseq.optim.adam import Adam, FairseqAdam
from torch.optim.adamw import adamw


def can_fuse(optimizer: FairseqOptimizer) -> bool:
    """False for the fp16 wrappers and for apex's fused Adam, which keep their own step."""
    return type(optimizer) is FairseqAdam and type(optimizer.optimizer) is Adam


@torch.no_grad()
def fused_adam_step(adam: Adam, groups: list[dict[str, Any]] | None = None) -> None:
    for group in groups or adam.param_groups:
        by_step: dict[int, list[torch.Tensor]] = {}
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = adam.state[weight]
            if not state:
                zeros = torch.zeros_like(weight)
                state.update(step=0, exp_avg=zeros, exp_avg_sq=zeros.clone())
            by_step.setdefault(state["step"], []).append(weight)
            state["step"] += 1

        beta1, beta2 = group["betas"]
        for step, weights in by_step.items():
            adamw(
                weights,
                [weight.grad for weight in weights if weight.grad is not None],
                [adam.state[weight]["exp_avg"] for weight in weights],
                [adam.state[weight]["exp_avg_sq"] for weight in weights],
                [],
                list(torch.full((len(weights),), float(step), device=weights[0].device)),
                fused=True,
                amsgrad=False,
                maximize=False,
                beta1=beta1,
                beta2=beta2,
                lr=group["lr"],
                weight_decay=group["weight_decay"],
                # fairseq adds epsilon before the bias correction, torch after it.
                eps=group["eps"] / math.sqrt(1 - beta2 ** (step + 1)),
            )
