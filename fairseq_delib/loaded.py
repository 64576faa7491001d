"""Model folders in memory, and the way from their pieces of text to batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from fairseq.data import Dictionary
from torch import Tensor

from fairseq_delib import folder as layout
from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.errors import InputError, require
from fairseq_delib.models.model import Model
from fairseq_delib.ops.cores import Result
from fairseq_delib.search.generator import Generator
from fairseq_delib.search.settings import SearchSettings
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.text.codec import Segment, TextSettings
from fairseq_delib.text.files import about

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 600, 12_000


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
        _require_matching_files(folders, self.codec.settings)
        self.manifest, self.device = layout.Manifest.read(folders[0]), _device(device)
        self.source, self.target = (_dictionary(folders[0] / x) for x in layout.DICTIONARIES)
        task = DeliberationTask(DeliberationConfig(), self.source, self.target)
        self.models = [_model(folder / layout.WEIGHTS, task).to(self.device) for folder in folders]
        self.most_pieces = min(min(model.max_positions()) for model in self.models) - 1

    def generator(
        self, beam: int | None = None, draft_beam: int | None = None, passes: int | None = None
    ) -> Generator:
        options = self.manifest.search
        usual_draft_beam = options.pop("draft_beam")
        settings = SearchSettings(**options)
        generator = Generator(
            self.models,
            settings if beam is None else replace(settings, beam=beam),
            usual_draft_beam if draft_beam is None else draft_beam,
            passes,
        )
        generator.compile(self.int8)
        return generator

    def numbered(self, pieces: list[str], dictionary: Dictionary) -> tuple[int, ...]:
        if len(pieces) > self.most_pieces:
            raise InputError(
                f"the text that begins {self.codec.spelled(pieces[:10])!r} has "
                f"{len(pieces):,} subwords, and the limit is {self.most_pieces:,}"
            )
        return *map(dictionary.index, pieces), dictionary.eos()

    def padded(self, texts: Sequence[list[str]], dictionary: Dictionary) -> Tensor:
        rows = [self.numbered(pieces, dictionary) for pieces in texts]
        width, pad = max(map(len, rows)), (dictionary.pad(),)
        return torch.tensor([row + pad * (width - len(row)) for row in rows], device=self.device)

    def in_batches(
        self,
        generator: Generator,
        segments: Sequence[Segment],
        function: Callable[[Tensor, list[int]], Sequence[Result]],
    ) -> list[Result]:
        """One result for each segment. `function` takes a batch's sources and their indices."""

        def run(batch: list[int]) -> dict[int, Result]:
            sources = self.padded([segments[index].pieces for index in batch], self.source)
            return dict(zip(batch, function(sources, batch), strict=True))

        lengths = [len(segment.pieces) + 1 for segment in segments]
        tokens = GPU_BATCH_TOKENS
        if self.device.type == "cpu":  # A few lines are still shared among the cores.
            tokens = min(CPU_BATCH_TOKENS, sum(lengths) // torch.get_num_threads())
        results: dict[int, Result] = {}
        for part in generator.map(run, _batches(lengths, tokens)):
            results |= part
        return [results[index] for index in range(len(segments))]


def _dictionary(path: Path) -> Dictionary:
    dictionary = Dictionary.load(str(path))
    # A line with #fairseq:overwrite can give this name a number that training never used.
    dictionary.indices[dictionary.unk_word] = dictionary.unk()
    return dictionary


def _model(path: Path, task: DeliberationTask) -> Model:
    checkpoint = Checkpoint.read(path)
    with about(path):
        return checkpoint.build(task)


def _require_matching_files(folders: Sequence[Path], settings: TextSettings) -> None:
    for folder in folders:
        require(
            layout.Manifest.read(folder).text.pipeline == settings.pipeline,
            f"{folders[0]} and {folder} cannot be an ensemble: their text settings differ",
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


def _batches(lengths: list[int], max_tokens: int) -> Iterator[list[int]]:
    """Indices from the longest, in groups of at most `max_tokens` with their padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if batch and (len(batch) + 1) * lengths[batch[0]] > max_tokens:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
