"""The Python interface: `fairseq_delib.load(DIR)`."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fairseq_delib.errors import InputError, require
from fairseq_delib.loaded import Loaded
from fairseq_delib.ops.cores import Result
from fairseq_delib.results import Attention, Deliberation, Written, candidates
from fairseq_delib.search.alignment import attention
from fairseq_delib.search.beam import Hypotheses
from fairseq_delib.search.generator import Generator
from fairseq_delib.search.rescoring import list_log_probs
from fairseq_delib.text.codec import Segment
from fairseq_delib.text.files import MAX_LINE_CHARACTERS, clean

logger = logging.getLogger(__name__)

WINDOW_LINES = 2000  # how many lines are sorted by length and held in memory at once


class Translator:
    """A model, or an ensemble, with its text settings. Threads may share one."""

    def __init__(
        self, folders: Sequence[str | os.PathLike[str]], device: str | None, precision: str
    ) -> None:
        self._loaded = Loaded([Path(folder) for folder in folders], device, precision)

    @property
    def passes(self) -> int:
        return min(model.passes for model in self._loaded.models)

    @property
    def summarizes(self) -> bool:
        return self._loaded.codec.settings.summarizes

    def translate(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        draft_beam: int | None = None,
        passes: int | None = None,
    ) -> list[str]:
        """One output for each line. The defaults are the model folder's."""
        results = self.deliberate(lines, beam=beam, draft_beam=draft_beam, passes=passes)
        return [result.output for result in results]

    def deliberate(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        draft_beam: int | None = None,
        passes: int | None = None,
        nbest: int = 0,
        seconds: dict[str, float] | None = None,
    ) -> list[Deliberation]:
        """Like `translate`, with each line's draft, scores, and up to `nbest` candidates.

        The time of each pass, summed over the cores, is added to `seconds` as "draft" and "final".
        """
        generator = self._loaded.generator(beam, draft_beam, passes)
        width = generator.settings.beam
        require(0 <= nbest <= width, f"an n-best list of {nbest} does not fit a beam of {width}")
        times: list[tuple[float, float]] = []

        def decode(source: Tensor, segments: list[Segment]) -> list[tuple[list[Written], ...]]:
            started = time.perf_counter()
            last = generator.draft(source)
            drafted = time.perf_counter()
            found = generator.search(last)
            times.append((drafted - started, time.perf_counter() - drafted))
            drafts = [self._written(last.drafts, segments, 1)] if last.drafts else []
            finals = self._written(found, segments, None if nbest else 1)
            return list(zip(*drafts, finals, strict=True))

        results = []
        for line, parts in self._by_line(generator, lines, decode):
            best = candidates([part[-1] for part in parts], nbest or 1)
            draft, draft_score = None, None
            if generator.passes > 1:
                (first,) = candidates([part[0] for part in parts], 1)
                draft, draft_score = first.output, first.score
            output, score, listed = best[0].output, best[0].score, tuple(best[:nbest])
            results.append(Deliberation(line, draft, output, score, draft_score, listed))
        if seconds is not None:
            for index, name in enumerate(("draft", "final")):
                seconds[name] = seconds.get(name, 0.0) + sum(each[index] for each in times)
        return results

    def attend(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        draft_beam: int | None = None,
        passes: int | None = None,
    ) -> list[list[Attention]]:
        """Translate, and give the attention for each part that a line is translated in."""
        generator = self._loaded.generator(beam, draft_beam, passes)

        def look(source: Tensor, segments: list[Segment]) -> list[Attention]:
            last = generator.draft(source)
            output = generator.search(last).best()
            weights = attention(generator.models, last.readers, source, output.to(source.device))
            drafts = self._pieces(last.drafts.best()) if last.drafts else None
            return [
                Attention.of(segment, drafts[row] if drafts else None, pieces, weights, row)
                for row, (segment, pieces) in enumerate(
                    zip(segments, self._pieces(output), strict=True)
                )
            ]

        return [parts for _, parts in self._by_line(generator, lines, look)]

    def encode(self, lines: Iterable[str]) -> NDArray[np.float32]:
        """A vector for each line, (lines, size). A blank line's is zero."""
        loaded, generator = self._loaded, self._loaded.generator(passes=1)

        def vectors(source: Tensor, _: object = None) -> list[NDArray[np.float32]]:
            each = [model.encoder.sentence_vectors(source) for model in loaded.models]
            return list(torch.cat(each, dim=1).detach().float().cpu().numpy())

        blank = np.zeros_like(vectors(loaded.padded([[]], loaded.source))[0])
        by_line = self._by_line(generator, lines, vectors)
        rows = [np.mean(parts or [blank], axis=0) for _, parts in by_line]
        return np.array(rows, np.float32).reshape(-1, len(blank))

    def rarity(self, lines: Iterable[str]) -> list[float]:
        """The mean rank of each line's subwords in the source dictionary, commonest first."""
        source = self._loaded.source
        ranks = (
            [source.indices.get(piece, len(source)) - source.nspecial + 1 for piece in each.pieces]
            for each in self._segments(lines)
        )
        return [sum(line) / max(len(line), 1) for line in ranks]

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """A token's mean log-probability in each target, under the last pass with its own draft."""
        loaded, generator = self._loaded, self._loaded.generator()
        segments, texts = self._segments(sources), list(_cleaned(targets))
        require(len(segments) == len(texts), f"{len(segments)} sources have {len(texts)} targets")
        pieces = list(map(loaded.codec.target_pieces, texts, segments))

        def mean_log_probs(source: Tensor, batch: list[int]) -> list[float]:
            target = loaded.padded([pieces[index] for index in batch], loaded.target)
            totals = generator.draft(source).log_probs(target).sum(dim=1)
            return (totals / target.ne(loaded.target.pad()).sum(dim=1)).tolist()

        return loaded.in_batches(generator, segments, mean_log_probs)

    def score_lists(
        self, sources: Iterable[str], lists: Iterable[Iterable[str]], *, passes: int | None = None
    ) -> list[list[float]]:
        """The whole log-probability of each hypothesis in each source's list."""
        loaded, generator = self._loaded, self._loaded.generator(passes=passes)

        def log_probs(job: tuple[Segment, Iterable[str]]) -> list[float]:
            segment, hypotheses = job
            pieces = (loaded.codec.target_pieces(text, segment) for text in _cleaned(hypotheses))
            targets = [loaded.numbered(each, loaded.target) for each in pieces]
            last = generator.draft(loaded.padded([segment.pieces], loaded.source))
            return list_log_probs(last.readers, targets)

        return generator.map(log_probs, zip(self._segments(sources), lists, strict=True))

    def _segments(self, lines: Iterable[str]) -> list[Segment]:
        return [self._loaded.codec.segment(line) for line in _cleaned(lines)]

    def _by_line(
        self,
        generator: Generator,
        lines: Iterable[str],
        function: Callable[[Tensor, list[Segment]], Sequence[Result]],
    ) -> Iterator[tuple[str, list[Result]]]:
        """Each clean line with a result for each of its segments. `function` takes a batch."""
        cleaned = _cleaned(lines)
        while window := list(islice(cleaned, WINDOW_LINES)):
            by_line = [self._loaded.codec.segments(line) for line in window]
            results = iter(self._in_batches(generator, list(chain(*by_line)), function))
            for line, segments in zip(window, by_line, strict=True):
                if segments and segments[0].unread:
                    message = "left out the last %d subwords of the line that begins %r"
                    logger.warning(message, segments[0].unread, line[:40])
                yield line, list(islice(results, len(segments)))

    def _in_batches(
        self,
        generator: Generator,
        segments: list[Segment],
        function: Callable[[Tensor, list[Segment]], Sequence[Result]],
    ) -> list[Result]:
        def run(source: Tensor, batch: list[int]) -> Sequence[Result]:
            return function(source, [segments[index] for index in batch])

        return self._loaded.in_batches(generator, segments, run)

    def _written(
        self, found: Hypotheses, segments: list[Segment], count: int | None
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
        target = self._loaded.target
        symbols, pad = target.symbols, target.pad()
        return [[symbols[token] for token in row if token != pad] for row in tokens.tolist()]


def _cleaned(lines: Iterable[str]) -> Iterator[str]:
    if isinstance(lines, str):
        raise TypeError("expected a list of lines, not one string")
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"line {number} is over {MAX_LINE_CHARACTERS:,} characters long")
        yield clean(line)
