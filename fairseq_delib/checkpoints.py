"""Checkpoints to hand to others: the weights and the model's settings, and no more.

They leave out the optimizer, and the command line with the paths of the trainer's machine.
"""

import io
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from fairseq import checkpoint_utils
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.tasks import FairseqTask
from torch import Tensor

from fairseq_delib.errors import InputError, require
from fairseq_delib.models.config import flag
from fairseq_delib.models.fingerprint import fingerprint, require_same_dictionaries
from fairseq_delib.models.model import Model, passes_in
from fairseq_delib.models.stock_transformer import as_dict, fitting_weights
from fairseq_delib.text.files import replacing

Direction = tuple[str | None, str | None]  # the languages, if training was given -s and -t

# fairseq-validate fills in only those of its flags that the checkpoint has a key for.
NEUTRAL_TASK = {
    "_name": "deliberation",
    **dict.fromkeys(["data", "dataset_impl", "draft_lang"]),
    "train_subset": "train",
    "required_seq_len_multiple": 1,
}


class Checkpoint(NamedTuple):
    arch: str
    settings: Mapping[str, Any]  # the fields of the architecture's config
    weights: dict[str, Tensor]

    @staticmethod
    def read(path: str | Path) -> "Checkpoint":
        return Checkpoint.of(read_state(path))

    @staticmethod
    def of(state: dict[str, Any]) -> "Checkpoint":
        options = as_dict(state["cfg"].model)
        arch = str(options.get("arch") or options.get("_name"))
        config = getattr(ARCH_MODEL_REGISTRY.get(arch), "config_type", None)
        return Checkpoint(arch, config.given(options) if config else options, state["model"])

    def write(self, path: Path, direction: Direction = (None, None)) -> None:
        """fairseq-generate, fairseq-validate and --warm-start all read the result."""
        two_passes = passes_in(self.weights) == 2
        criterion = "deliberation_lower_bound" if two_passes else "cross_entropy"
        history = {"criterion_name": "", "optimizer_name": "", "lr_scheduler_state": {}}
        state = {
            "cfg": {
                "model": self._args(),
                "task": NEUTRAL_TASK | {"source_lang": direction[0], "target_lang": direction[1]},
                "criterion": {"_name": criterion, "sentence_avg": False},
            },
            "model": self.weights,
            # fairseq looks for these in any checkpoint.
            "optimizer_history": [{**history, "num_updates": 0}],
            "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
        }
        content = io.BytesIO()
        torch.save(state, content)  # Writing to a full disk, torch would hide the cause.
        with replacing(path) as partial:
            partial.write_bytes(content.getbuffer())

    def build(self, task: FairseqTask) -> Model:
        """The model, in eval mode, over `task`'s dictionaries."""
        require(
            "dictionaries" in self.weights
            and issubclass(ARCH_MODEL_REGISTRY.get(self.arch, object), Model),
            f"{self.arch} is not one of our architectures: import the plugin that has it first",
        )
        current = fingerprint(task.source_dictionary, task.target_dictionary)
        with fitting_weights():
            require_same_dictionaries(self.weights["dictionaries"], current)
            model = task.build_model(self._args(), from_checkpoint=True)
            model.load_state_dict(self.weights)
        return model.eval()

    def _args(self) -> Namespace:
        return Namespace(**{**self.settings, "_name": self.arch, "arch": self.arch})


def read_state(path: str | Path) -> dict[str, Any]:
    """All that fairseq saved. The repairs in `compat/` see to it that this runs no code."""
    try:
        state = checkpoint_utils.load_checkpoint_to_cpu(str(path))
    except OSError as error:
        raise InputError(str(error)) from None
    require(state.get("cfg") and state["cfg"].get("model"), f"{path} has no model settings")
    require(
        isinstance(state["model"], dict) and all(map(torch.is_tensor, state["model"].values())),
        f"{path} has no weights",
    )
    return state


def direction_of(path: Path) -> Direction:
    task = as_dict(read_state(path)["cfg"].get("task"))
    return task.get("source_lang"), task.get("target_lang")


def average(
    paths: Sequence[Path], read: Callable[[Path], Checkpoint] = Checkpoint.read
) -> Checkpoint:
    """The mean of checkpoints of one model, the same in whatever order they are named."""
    first_path, *others = sorted(paths, key=Path.resolve)
    first = read(first_path)
    sums = {name: x.double() for name, x in first.weights.items() if x.is_floating_point()}
    for path in others:
        other = read(path)
        differences = _differences(first, other)
        require(not differences, f"{first_path} and {path} differ in {', '.join(differences)}")
        sums = {name: total + other.weights[name] for name, total in sums.items()}
    # In place, so that tied weights stay one tensor, and are saved once.
    means = {name: x.float() for name, x in first.weights.items() if name in sums}
    for name, mean in means.items():
        mean.copy_(sums[name] / len(paths))
    return first._replace(weights=first.weights | means)


def _differences(one: Checkpoint, other: Checkpoint) -> list[str]:
    if one.arch != other.arch:
        return ["--arch"]
    ours = "dictionaries" in one.weights
    if ours and not one.weights["dictionaries"].equal(other.weights["dictionaries"]):
        return ["their dictionaries"]
    # A stock checkpoint's settings are its whole command line, so only its shapes are compared.
    names = [name for name in one.settings if ours and "dropout" not in name]
    if flags := [flag(name) for name in names if one.settings[name] != other.settings.get(name)]:
        return flags
    shapes = [{name: x.shape for name, x in each.weights.items()} for each in (one, other)]
    return [] if shapes[0] == shapes[1] else ["the sizes of their weights"]
