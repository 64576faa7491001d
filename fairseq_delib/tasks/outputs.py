"""From a validation batch to each pass's text."""

from collections.abc import Sequence
from itertools import islice, repeat
from pathlib import Path
from typing import Any

import torch
from fairseq.data import Dictionary

from fairseq_delib import folder as layout
from fairseq_delib.errors import require
from fairseq_delib.tasks.tensors import padded, padded_drafts
from fairseq_delib.text import paragraphs
from fairseq_delib.text.files import read_lines

SOURCES, REFERENCES, DRAFTS = "source", "reference", "given"  # the suffixes of a set's raw text


def each_pass(generator: Any, sample: dict[str, Any]) -> list[Sequence[list[int]]]:
    """For each pass in order, each sentence's best tokens, without EOS."""
    best = [hypotheses[0] for hypotheses in generator.generate(None, sample)]
    histories = (each.get("history", [each]) for each in best)  # A stock search keeps none.
    tokens = ([step["tokens"][:-1].tolist() for step in history] for history in histories)
    return list(zip(*tokens, strict=True))


class FolderText:
    """Raw validation text, which is read and written just as `fairseq-delib translate` does."""

    def __init__(self, folder: Path, source: Dictionary, target: Dictionary) -> None:
        self.folder, self.source, self.target = folder, source, target
        self.codec = layout.open_codec(folder)
        self.search = layout.Manifest.read(folder).search

    def lines(self, split: str, suffix: str, count: int) -> list[str]:
        path = self.folder / f"{split}.{suffix}"
        lines = list(read_lines(path))
        require(len(lines) == count, f"{path} must have a line for each of {count:,} {split} pairs")
        return lines

    def translate(
        self, generator: Any, lines: list[str], drafts: list[str] | None, device: torch.device
    ) -> list[list[str]]:
        """Each pass's text. Any `drafts` stand for the first's."""
        by_line = [*map(self.codec.segments, lines, drafts or repeat(None))]
        segments = [segment for parts in by_line for segment in parts]
        unchanged = drafts or [""] * len(lines)  # for the lines that have nothing to decode
        if not segments:
            return [unchanged] * generator.passes
        sources = padded([segment.pieces for segment in segments], self.source, device)
        given = padded_drafts(segments, self.target, device)
        outputs = []
        for found in each_pass(generator, {"net_input": {"src_tokens": sources}, "drafts": given}):
            texts = (
                segment.text_of([self.target[token] for token in row])
                for segment, row in zip(segments, found, strict=True)
            )
            rows = zip(map(len, by_line), unchanged, strict=True)
            outputs.append([paragraphs.join([*islice(texts, n)]) if n else x for n, x in rows])
        return [drafts, outputs[1]] if drafts and generator.passes > 1 else outputs
