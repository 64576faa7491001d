"""`--warm-start`: begin with a trained model's sizes and weights (Xia et al., §3.1.1)."""

from dataclasses import asdict, dataclass
from typing import Any

import torch
from fairseq import checkpoint_utils
from fairseq.data import Dictionary
from fairseq.models import ARCH_MODEL_REGISTRY
from torch import Tensor

from fairseq_delib.errors import InputError, require
from fairseq_delib.models import stock_transformer
from fairseq_delib.models.config import ModelConfig, flag
from fairseq_delib.models.fingerprint import fingerprint, require_same_dictionaries
from fairseq_delib.models.model import Model, passes_in
from fairseq_delib.models.transformer import TransformerConfig


@dataclass(frozen=True)
class Parent:
    path: str
    config: ModelConfig
    weights: dict[str, Tensor]

    @staticmethod
    def load(path: str, child: type[Model], source: Dictionary, target: Dictionary) -> "Parent":
        state = checkpoint_utils.load_checkpoint_to_cpu(path)
        options = stock_transformer.as_dict(state["cfg"].model)
        arch = options.get("arch") or options.get("_name")
        kind = ARCH_MODEL_REGISTRY.get(arch)
        try:
            if getattr(kind, "config_type", None) is child.config_type:
                require(kind.passes <= child.passes, f"{arch} has more passes than this --arch")
                require_same_dictionaries(
                    state["model"]["dictionaries"], fingerprint(source, target)
                )
                config = child.config_type.resolve(child.config_type.given(options))
                return Parent(path, config, state["model"])
            require(
                stock_transformer.is_stock(kind) and child.config_type is TransformerConfig,
                f"its architecture, {arch}, is not the backbone of this --arch",
            )
            return Parent(path, *stock_transformer.convert(state, source, target))
        except InputError as error:
            raise InputError(f"--warm-start {path}: {error}") from None

    @property
    def passes(self) -> int:
        return passes_in(self.weights)

    def config_with(self, given: dict[str, Any]) -> ModelConfig:
        """The parent's config. Flags may change only what its weights do not depend on."""
        inherited = asdict(self.config)
        free: tuple[str, ...] = ("dropout", "dropout_out", "positions", "polishes")
        free += ("draft_order",) * (self.passes == 1)
        for name, value in given.items():
            require(
                value == inherited[name] or name.endswith(free),
                f"{flag(name)} {value} conflicts with --warm-start {self.path}, which has "
                f"{inherited[name]}: leave the flag out",
            )
        return self.config.resolve(inherited | given)

    @torch.no_grad()
    def initialise(self, model: Model) -> None:
        """Every pass starts as the parent's decoder, and so scores text as the parent does."""
        model.inherits_draft_order = self.passes > 1
        for decoder in model.decoders[1:]:
            decoder.ignore_last_memory()
        for name, weight in model.named_parameters(remove_duplicate=False):
            first_pass_name = name.replace("decoders.1.", "decoders.0.")
            inherited = self.weights.get(name, self.weights.get(first_pass_name))
            if inherited is None:  # Only the attention over the draft is new.
                require(name != first_pass_name, f"--warm-start {self.path} has no {name}")
                continue
            require(
                len(inherited) == len(weight),
                f"--warm-start {self.path} has another size of {name}: leave the size flags out",
            )
            # Columns that the parent lacks are the ones that read the draft.
            weight.zero_()[..., : inherited.size(-1)] = inherited
