"""Model folders in memory."""

from collections.abc import Sequence
from pathlib import Path

import torch
from fairseq.data import Dictionary
from torch import Tensor

from fairseq_delib import folder as layout
from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.errors import InputError, require
from fairseq_delib.models.model import Model
from fairseq_delib.search.generator import Generator
from fairseq_delib.search.settings import SearchSettings
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.tasks.tensors import padded
from fairseq_delib.text.files import about


class Loaded:
    """One model or an ensemble. The first folder gives the text settings and decoding defaults."""

    def __init__(
        self, folders: Sequence[Path], device: str | None, precision: str = "fp32"
    ) -> None:
        require(
            precision in ("fp32", "int8"), f"the precision must be fp32 or int8, not {precision}"
        )
        self.int8 = precision == "int8"
        self.codec = layout.open_codec(folders[0])
        self.manifest = layout.Manifest.read(folders[0])
        _require_matching_files(folders, self.manifest)
        self.device = _device(device)
        self.source, self.target = (_dictionary(folders[0] / x) for x in layout.DICTIONARIES)
        task = DeliberationTask(DeliberationConfig(), self.source, self.target)
        self.models = [_model(folder / layout.WEIGHTS, task).to(self.device) for folder in folders]
        self.most_pieces = min(min(model.max_positions()) for model in self.models) - 1

    def generator(
        self,
        beam: int | None = None,
        draft_beam: int | None = None,
        passes: int | None = None,
        draft_weight: float | None = None,
    ) -> Generator:
        options = self.manifest.search
        given = {"beam": beam, "draft_beam": draft_beam, "draft_weight": draft_weight}
        options |= {name: value for name, value in given.items() if value is not None}
        drafting = {name: options.pop(name) for name in ("draft_beam", "draft_weight")}
        generator = Generator(self.models, SearchSettings(**options), passes=passes, **drafting)
        generator.compile(self.int8)
        return generator

    def within_limit(self, pieces: list[str]) -> list[str]:
        if len(pieces) > self.most_pieces:
            raise InputError(
                f"the text that begins {self.codec.spelled(pieces[:10])!r} has "
                f"{len(pieces):,} subwords, and the limit is {self.most_pieces:,}"
            )
        return pieces

    def padded(self, texts: Sequence[list[str]], dictionary: Dictionary) -> Tensor:
        return padded([*map(self.within_limit, texts)], dictionary, self.device)


def _dictionary(path: Path) -> Dictionary:
    dictionary = Dictionary.load(str(path))
    # A line with #fairseq:overwrite can give this name a number that training never used.
    dictionary.indices[dictionary.unk_word] = dictionary.unk()
    return dictionary


def _model(path: Path, task: DeliberationTask) -> Model:
    checkpoint = Checkpoint.read(path)
    with about(path):
        return checkpoint.build(task)


def _require_matching_files(folders: Sequence[Path], first: layout.Manifest) -> None:
    settings = first.text
    for folder in folders:
        manifest = layout.Manifest.read(folder)
        require(
            manifest.text.pipeline == settings.pipeline,
            f"{folders[0]} and {folder} cannot be an ensemble: their text settings differ",
        )
        require(
            manifest.keeps_drafts == first.keeps_drafts,
            f"{folders[0]} and {folder} cannot be an ensemble: only one keeps its drafts",
        )
        for name in (layout.WEIGHTS, *layout.text_files(settings)):
            require((folder / name).is_file(), f"the model folder {folder} has no {name}")
        for name in layout.text_files(settings):
            require(
                (folder / name).read_bytes() == (folders[0] / name).read_bytes(),
                f"{folders[0]} and {folder} cannot be an ensemble: their {name} differ",
            )


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError):
        raise InputError(f"the device {name} is not available here") from None
    return device
