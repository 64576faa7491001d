"""`--optimizer muon`: orthogonal steps for the layers' matrices (Jordan et al. 2024), else Adam's.

torch's own Muon takes nothing but matrices, and always multiplies in bf16, which most CPUs only
emulate. Ours follows `--precision`.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.adam import Adam, FairseqAdam, FairseqAdamConfig
from torch import Tensor, nn

from fairseq_delib.errors import require
from fairseq_delib.optim.fused_adam import fused_adam_step

MOMENTUM = 0.95
# Of x -> ax + bx³ + cx⁵, which in five rounds takes singular values from 0.002 up to about 1.
COEFFICIENTS, ROUNDS = (3.4445, -4.775, 2.0315), 5


class Matrix(NamedTuple):
    """The mark of a weight that maps features to features."""

    blocks: int  # A recurrent layer stacks one for each gate.


def mark_matrices(model: nn.Module, dictionary_sizes: Collection[int]) -> None:
    """fairseq gives optimizers bare weights. Of their attributes, fp16 copies only this one."""
    for module in model.modules():
        for weight in module.parameters(recurse=False):
            mark = None
            if isinstance(module, nn.Linear) and module.out_features not in dictionary_sizes:
                mark = Matrix(1)
            elif isinstance(module, nn.RNNBase | nn.RNNCellBase):
                mark = Matrix(len(weight) // module.hidden_size)
            if mark and weight.dim() == 2:
                vars(weight)["param_group"] = mark


def orthogonalised(x: Tensor) -> Tensor:
    """Roughly U V', for each matrix U S V' of `x` (N, R, C), by Newton-Schulz iteration."""
    if x.size(1) > x.size(2):
        return orthogonalised(x.mT).mT
    a, b, c = COEFFICIENTS
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    for _ in range(ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


@dataclass
class MuonConfig(FairseqAdamConfig):
    muon_step: float = field(
        default=0.1, metadata={"help": "root mean square of a matrix's step, in units of --lr"}
    )
    muon_decay: float = field(
        default=0.025, metadata={"help": "the matrices' weight decay; --weight-decay is the rest's"}
    )


class Muon(Adam):
    """Its first group is Adam's, and its second the matrices."""

    supports_flat_params = supports_memory_efficient_fp16 = False

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        others, matrices = self.param_groups
        fused_adam_step(self, [others])
        alike: dict[object, list[Any]] = {}  # On a GPU, a step's cost is its number of calls.
        for weight in matrices["params"]:
            if weight.grad is not None:
                alike.setdefault((weight.shape, weight.param_group), []).append(weight)
        for weights in alike.values():
            directions = self._directions(weights)
            torch._foreach_mul_(weights, 1 - matrices["lr"] * matrices["muon_decay"])
            torch._foreach_sub_(weights, directions, alpha=matrices["lr"] * matrices["muon_step"])

    def _directions(self, weights: list[Any]) -> tuple[Tensor, ...]:
        """Nesterov's momentum, made orthogonal, and scaled to a root mean square of about 1."""
        for weight in weights:
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
        momenta, gradients = [self.state[x]["momentum"] for x in weights], [x.grad for x in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        ahead = torch.stack(gradients).lerp_(torch.stack(momenta), MOMENTUM)
        blocks = ahead.view(len(weights) * weights[0].param_group.blocks, -1, ahead.size(2))
        scaled = orthogonalised(blocks) * max(blocks.shape[1:]) ** 0.5
        return ahead.copy_(scaled.reshape(ahead.shape)).unbind()


@register_optimizer("muon", dataclass=MuonConfig)
class FairseqMuon(FairseqOptimizer):
    optimizer_config = FairseqAdam.optimizer_config

    def __init__(self, cfg: MuonConfig, params: Iterable[nn.Parameter]) -> None:
        super().__init__(cfg)
        settings = {"muon_step": cfg.muon_step, "muon_decay": cfg.muon_decay}
        groups: list[dict[str, Any]] = [{"params": []}, {"params": [], **settings}]
        for weight in params:
            groups[isinstance(getattr(weight, "param_group", None), Matrix)]["params"] += [weight]
        require(
            groups[1]["params"],
            "--optimizer muon needs --task deliberation, and with --fp16, --fp16-no-flatten-grads",
        )
        self._optimizer = Muon(groups, **self.optimizer_config)
