"""What the Python interface does with one batch: from its sources (B, S) to a result a row."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairseq_delib.errors import require
from fairseq_delib.loaded import Loaded
from fairseq_delib.ops.cores import Result
from fairseq_delib.results import Attention, Decoded, Written
from fairseq_delib.search.alignment import attention
from fairseq_delib.search.hypotheses import Hypotheses
from fairseq_delib.search.rescoring import list_log_probs
from fairseq_delib.tasks.tensors import numbered, padded_drafts
from fairseq_delib.text.codec import Segment

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 600, 12_000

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
        draft_weight: float | None = None,
        has_drafts: bool = False,
    ) -> None:
        self.loaded = loaded
        self.generator = loaded.generator(beam, draft_beam, passes, draft_weight)
        require(
            not has_drafts or self.generator.passes > 1, "--drafts needs a second pass to read them"
        )
        require(
            has_drafts or not self.generator.needs_drafts,
            "this model polishes another system's output, so its second pass runs only in "
            "translate with --drafts",
        )
        self.seconds: dict[str, list[float]] = {"draft": [], "final": []}  # of each `decode`

    def run(
        self, job: Job[Row, Result], segments: Sequence[Segment], rows: Sequence[Row]
    ) -> list[Result]:
        """Do `job` on batches of `segments`, each with its item of `rows`, and keep their order."""

        def on_batch(batch: list[int]) -> dict[int, Result]:
            source = self.loaded.padded([segments[x].pieces for x in batch], self.loaded.source)
            return dict(zip(batch, job(source, [rows[x] for x in batch]), strict=True))

        lengths = [len(segment.pieces) + 1 for segment in segments]
        tokens = GPU_BATCH_TOKENS
        if self.loaded.device.type == "cpu":  # A few lines are still shared among the cores.
            tokens = min(CPU_BATCH_TOKENS, sum(lengths) // torch.get_num_threads())
        results: dict[int, Result] = {}
        for part in self.generator.map(on_batch, _batches(lengths, tokens)):
            results |= part
        return [results[index] for index in range(len(segments))]

    def decode(self, source: Tensor, segments: list[Segment], count: int) -> list[Decoded]:
        """The draft, and the last pass's first `count` hypotheses."""
        started = time.perf_counter()
        given = padded_drafts(segments, self.loaded.target, source.device)
        last = self.generator.draft(source, given)
        drafted = time.perf_counter()
        found = self.generator.search(last)
        self.seconds["draft"].append(drafted - started)
        self.seconds["final"].append(time.perf_counter() - drafted)
        drafts = self._written(last.drafts, segments, 1) if last.drafts else [[]] * len(segments)
        return list(map(Decoded, drafts, self._written(found, segments, count)))

    def attend(self, source: Tensor, segments: list[Segment]) -> list[Attention]:
        last = self.generator.draft(source)
        output = self.generator.search(last).best()
        draft = last.drafts.best().to(source.device) if last.drafts else None
        weights = attention(
            self.loaded.models, last.readers, source, output.to(source.device), draft
        )
        drafts = None if draft is None else self._pieces(draft)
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
        targets = [numbered(loaded.within_limit(each), loaded.target) for each in pieces]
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
