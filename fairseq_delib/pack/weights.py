"""The checkpoints to pack, as one checkpoint of one of our architectures."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairseq.models import ARCH_MODEL_REGISTRY

from fairseq_delib.checkpoints import Checkpoint, average, read_state
from fairseq_delib.errors import require
from fairseq_delib.models import dual, stock_transformer
from fairseq_delib.models.fingerprint import fingerprint
from fairseq_delib.pack.data_bin import Language
from fairseq_delib.pack.familiarity import TRAINED_UPDATES, is_unfamiliar
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.text.files import about


def mean_of(paths: Sequence[Path], source: Language, target: Language) -> Checkpoint:
    def read(path: Path) -> Checkpoint:
        state = read_state(path)
        with about(path):
            return _as_ours(state, source, target)

    return average(paths, read)


def _as_ours(state: dict[str, Any], source: Language, target: Language) -> Checkpoint:
    found, dictionaries = Checkpoint.of(state), (source.dictionary, target.dictionary)
    require(found.arch != dual.ARCH, "it holds two directions: `export` one, and pack that")
    if is_stock := stock_transformer.is_stock(ARCH_MODEL_REGISTRY.get(found.arch)):
        config, weights = stock_transformer.convert(state, *dictionaries)
        weights["dictionaries"] = fingerprint(*dictionaries)
        found = Checkpoint("onepass_transformer", asdict(config), weights)
    require(
        "dictionaries" in found.weights,
        f"its architecture, {found.arch}, is neither ours nor fairseq's transformer",
    )
    require(
        all(weight.isfinite().all() for weight in found.weights.values()),
        "it has weights that are NaN or infinite",
    )
    model = found.build(DeliberationTask(DeliberationConfig(), *dictionaries))
    if is_stock and state["optimizer_history"][-1]["num_updates"] >= TRAINED_UPDATES:
        require(
            not is_unfamiliar(model, source, target),
            f"it does not know the text of {source.path.parent}, so it was trained with other "
            "dictionaries or in the other direction: give its own --data, -s and -t",
        )
    # From the model, whose settings are complete, and whose tied weights are one tensor.
    return Checkpoint(found.arch, asdict(model.config), dict(model.state_dict()))
