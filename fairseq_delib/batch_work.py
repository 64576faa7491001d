"""What the Python interface does with one batch: from its sources (B, S) to a result a row."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairseq_delib.loaded import Loaded
from fairseq_delib.ops.cores import Result
from fairseq_delib.results import Attention, Decoded, Written
from fairseq_delib.search.alignment import attention
from fairseq_delib.search.beam import Hypotheses
from fairseq_delib.search.rescoring import list_log_probs
from fairseq_delib.text.codec import Segment

Row = TypeVar("Row")
# Takes a batch's sources, and what else is known of each row.
Job = Callable[[Tensor, list[Row]], Sequence[Result]]


class BatchWork:
    """Made for one call of the interface. Several cores run its methods at once."""

    def __init__(
        self,
        loaded: Loaded,
        beam: int | None = None,
        draft_beam: int | None = None,
        passes: int | None = None,
    ) -> None:
        self.loaded, self.generator = loaded, loaded.generator(beam, draft_beam, passes)
        self.seconds: dict[str, list[float]] = {"draft": [], "final": []}  # of each `decode`

    def run(
        self, job: Job[Row, Result], segments: Sequence[Segment], rows: Sequence[Row]
    ) -> list[Result]:
        """Do `job` on batches of `segments`, each with its item of `rows`, and keep their order."""

        def on_batch(source: Tensor, batch: list[int]) -> Sequence[Result]:
            return job(source, [rows[index] for index in batch])

        return self.loaded.in_batches(self.generator, segments, on_batch)

    def decode(self, source: Tensor, segments: list[Segment], count: int) -> list[Decoded]:
        """The draft, and the last pass's first `count` hypotheses."""
        started = time.perf_counter()
        last = self.generator.draft(source)
        drafted = time.perf_counter()
        found = self.generator.search(last)
        self.seconds["draft"].append(drafted - started)
        self.seconds["final"].append(time.perf_counter() - drafted)
        drafts = self._written(last.drafts, segments, 1) if last.drafts else [[]] * len(segments)
        return list(map(Decoded, drafts, self._written(found, segments, count)))

    def attend(self, source: Tensor, segments: list[Segment]) -> list[Attention]:
        last = self.generator.draft(source)
        output = self.generator.search(last).best()
        weights = attention(self.loaded.models, last.readers, source, output.to(source.device))
        drafts = self._pieces(last.drafts.best()) if last.drafts else None
        return [
            Attention.of(segments[row], drafts[row] if drafts else None, pieces, weights, row)
            for row, pieces in enumerate(self._pieces(output))
        ]

    @torch.no_grad()
    def encode(self, source: Tensor, _: list[Segment]) -> list[NDArray[np.float32]]:
        each = [model.encoder.sentence_vectors(source) for model in self.loaded.models]
        return list(torch.cat(each, dim=1).float().cpu().numpy())

    def score(self, source: Tensor, targets: list[list[str]]) -> list[float]:
        target = self.loaded.padded(targets, self.loaded.target)
        totals = self.generator.draft(source).log_probs(target).sum(dim=1)
        return (totals / target.ne(self.loaded.target.pad()).sum(dim=1)).tolist()

    def score_list(self, segment: Segment, hypotheses: Iterable[str]) -> list[float]:
        """Here the batch is one source's hypotheses."""
        loaded = self.loaded
        pieces = (loaded.codec.target_pieces(text, segment) for text in hypotheses)
        targets = [loaded.numbered(each, loaded.target) for each in pieces]
        last = self.generator.draft(loaded.padded([segment.pieces], loaded.source))
        return list_log_probs(last.readers, targets)

    def _written(
        self, found: Hypotheses, segments: list[Segment], count: int
    ) -> list[list[Written]]:
        """Each segment's first `count` hypotheses."""
        parts = (found.log_probs.sum(dim=2), found.lengths, found.scores)
        totals, lengths, merits = (part[:, :count].tolist() for part in parts)
        return [
            [
                Written((segment.text_of(pieces[:-1]),), total, length, merit)
                for pieces, total, length, merit in zip(
                    self._pieces(found.tokens[row, :count]),
                    totals[row],
                    lengths[row],
                    merits[row],
                    strict=True,
                )
                if length
            ]
            for row, segment in enumerate(segments)
        ]

    def _pieces(self, tokens: Tensor) -> list[list[str]]:
        target = self.loaded.target
        symbols, pad = target.symbols, target.pad()
        return [[symbols[token] for token in row if token != pad] for row in tokens.tolist()]
