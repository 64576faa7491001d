"""Check that checkpoints, data and text settings belong together, and write the model folder."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fairseq_delib import folder as layout
from fairseq_delib.errors import InputError
from fairseq_delib.pack.data_bin import Language
from fairseq_delib.pack.fit import Evidence
from fairseq_delib.pack.weights import mean_of
from fairseq_delib.text.codec import TextSettings
from fairseq_delib.text.files import new_folder
from fairseq_delib.text.pipeline import Pipeline

# Source lengths in pieces, for a data-bin without its training text.
USUAL_SOURCE, LONGEST_SOURCE = 100, 150


@dataclass(frozen=True)
class Packer:
    source: Language
    target: Language
    pipeline: Pipeline
    codes: Sequence[Path]  # one file for each side, or none

    def require_fit(self) -> None:
        languages = self.source, self.target
        sides = layout.open_sides(self.pipeline, self.codes, [x.counts for x in languages])
        for side, language in zip(sides, languages, strict=True):
            if problem := Evidence(side, language).misfit():
                raise InputError(f"the {side.name} text of {language.path.parent} {problem}")

    def write(
        self, checkpoints: Sequence[Path], out: Path, decoding: layout.Decoding, summarizes: bool
    ) -> None:
        checkpoint = mean_of(checkpoints, self.source, self.target)
        settings = self._settings(checkpoint.settings["max_source_positions"] - 1, summarizes)
        originals = [*self.codes, self.source.path, self.target.path]
        with new_folder(out) as folder:
            for name, original in zip(layout.text_files(settings), originals, strict=True):
                shutil.copyfile(original, folder / name)
            checkpoint.write(folder / layout.WEIGHTS)
            checksum = layout.codes_checksum(folder, settings)
            layout.Manifest(settings, decoding, checksum).write(folder)
            layout.open_codec(folder)

    def decoding(self, **given: float | None) -> layout.Decoding:
        """fairseq's defaults, but with room for the longest training target."""
        room = max(200, int(self.target.lengths.max(initial=0)))
        defaults = layout.Decoding(max_len_a=0.0, max_len_b=room)
        chosen: dict[str, Any] = {name: x for name, x in given.items() if x is not None}
        return replace(defaults, **chosen)

    def _settings(self, most_pieces: int, summarizes: bool) -> TextSettings:
        usual, longest = USUAL_SOURCE, most_pieces if summarizes else LONGEST_SOURCE
        if len(lengths := self.source.lengths):
            usual, longest = int(np.quantile(lengths, 0.99, method="higher")), int(lengths.max())
        longest = min(longest, most_pieces)
        return TextSettings(min(usual, longest), longest, summarizes, self.pipeline)
