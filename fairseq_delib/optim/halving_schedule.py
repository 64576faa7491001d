"""Sutskever et al.'s schedule: a fixed rate for five epochs, then halved every half epoch."""

import math
from dataclasses import dataclass, field
from typing import Any

from fairseq.dataclass import FairseqDataclass
from fairseq.optim import FairseqOptimizer
from fairseq.optim.lr_scheduler import FairseqLRScheduler, register_lr_scheduler
from omegaconf import II

from fairseq_delib.errors import require


@dataclass
class HalvingScheduleConfig(FairseqDataclass):
    halve_after: float = field(default=5.0, metadata={"help": "epochs before the first halving"})
    halve_every: float = field(default=0.5, metadata={"help": "epochs between halvings"})
    stop_after: float = field(default=7.5, metadata={"help": "epochs after which training ends"})
    lr: list[float] = II("optimization.lr")


@register_lr_scheduler("halving", dataclass=HalvingScheduleConfig)
class HalvingSchedule(FairseqLRScheduler):
    """fairseq does not tell a schedule how long an epoch is, so this one counts the first."""

    def __init__(self, cfg: Any, optimizer: FairseqOptimizer) -> None:
        super().__init__(cfg, optimizer)
        require(
            min(cfg.halve_after, cfg.stop_after) >= 1 and cfg.halve_every > 0,
            "--halve-after and --stop-after must be at least 1, and --halve-every above 0",
        )
        self.updates = 0
        self.epoch_updates: int | None = None
        self.step_update(0)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "epoch_updates": self.epoch_updates}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self.epoch_updates = state_dict.get("epoch_updates")
        self._limit_updates()

    def step_begin_epoch(self, epoch: int) -> None:
        if epoch > 1:
            self.epoch_updates = self.epoch_updates or self.updates // (epoch - 1)
            self._limit_updates()

    def _limit_updates(self) -> None:
        if not self.epoch_updates:
            return
        # Only --max-update stops fairseq within an epoch, and it is read again at every update.
        limits = self.cfg._get_root().optimization
        last = math.ceil(self.cfg.stop_after * self.epoch_updates)
        limits.max_update = min(limits.max_update or last, last)

    def step_update(self, num_updates: int) -> float:
        self.updates = num_updates
        late = num_updates / self.epoch_updates - self.cfg.halve_after if self.epoch_updates else -1
        halvings = 1 + math.floor(late / self.cfg.halve_every) if late >= 0 else 0
        rate = self.cfg.lr[0] / 2**halvings
        self.optimizer.set_lr(rate)
        return rate
