"""The Python interface: `fairseq_delib.load(DIR)`."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fairseq_delib.batch_work import BatchWork
from fairseq_delib.by_line import by_line, cleaned, read, whole_segments
from fairseq_delib.errors import require
from fairseq_delib.loaded import Loaded
from fairseq_delib.results import Attention, Deliberation


class Translator:
    """A model, or an ensemble, with its text settings. Threads may share one."""

    def __init__(
        self, folders: Sequence[str | os.PathLike[str]], device: str | None, precision: str
    ) -> None:
        self._loaded = Loaded([Path(folder) for folder in folders], device, precision)
        for model in self._loaded.models:
            model.require_finite_weights()

    @property
    def passes(self) -> int:
        return min(model.passes for model in self._loaded.models)

    @property
    def draft_order(self) -> str:
        return self._loaded.models[0].config.draft_order

    @property
    def summarizes(self) -> bool:
        return self._loaded.codec.settings.summarizes

    @property
    def keeps_drafts(self) -> bool:
        """Whether polishing lost on the validation text, so that drafts come back unchanged."""
        return self._loaded.manifest.keeps_drafts

    def translate(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        draft_beam: int | None = None,
        passes: int | None = None,
        draft_weight: float | None = None,
        drafts: Iterable[str] | None = None,
    ) -> list[str]:
        """One output for each line. The defaults are the model folder's."""
        results = self.deliberate(
            lines,
            beam=beam,
            draft_beam=draft_beam,
            passes=passes,
            draft_weight=draft_weight,
            drafts=drafts,
        )
        return [result.output for result in results]

    def deliberate(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        draft_beam: int | None = None,
        passes: int | None = None,
        draft_weight: float | None = None,
        drafts: Iterable[str] | None = None,
        nbest: int = 0,
        seconds: dict[str, float] | None = None,
    ) -> list[Deliberation]:
        """Like `translate`, with each line's draft, scores, and up to `nbest` candidates.

        The time of each pass, summed over the cores, is added to `seconds` as "draft" and "final".
        """
        work = BatchWork(self._loaded, beam, draft_beam, passes, draft_weight, drafts is not None)
        width = work.generator.settings.beam
        require(isinstance(nbest, Integral), f"nbest must be a whole number, not {nbest!r}")
        require(0 <= nbest <= width, f"an n-best list of {nbest} does not fit a beam of {width}")
        rows = read(lines, drafts)
        decoded = by_line(work, rows, partial(work.decode, count=width if nbest else 1))
        if drafts is not None and self.keeps_drafts:
            decoded = ((row, []) for row in rows)
        results = [
            Deliberation.of(line, parts, work.generator.passes, nbest)
            if draft is None
            else Deliberation.polished(line, draft, parts, nbest)
            for (line, draft), parts in decoded
        ]
        if seconds is not None:
            for name, times in work.seconds.items():
                seconds[name] = seconds.get(name, 0.0) + sum(times)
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
        work = BatchWork(self._loaded, beam, draft_beam, passes)
        return [parts for _, parts in by_line(work, read(lines), work.attend)]

    def encode(self, lines: Iterable[str]) -> NDArray[np.float32]:
        """A vector for each line, (lines, size). A blank line's is zero."""
        work = BatchWork(self._loaded, passes=1)
        no_words = self._loaded.padded([[]], self._loaded.source)
        blank = np.zeros_like(work.encode(no_words, [])[0])
        rows = [
            np.mean(parts or [blank], axis=0)
            for _, parts in by_line(work, read(lines), work.encode)
        ]
        return np.array(rows, np.float32).reshape(-1, len(blank))

    def rarity(self, lines: Iterable[str]) -> list[float]:
        """The mean rank of each line's subwords in the source dictionary, commonest first."""
        source = self._loaded.source
        ranks = (
            [source.indices.get(piece, len(source)) - source.nspecial + 1 for piece in each.pieces]
            for each in whole_segments(self._loaded.codec, lines)
        )
        return [sum(line) / max(len(line), 1) for line in ranks]

    def score(self, sources: Iterable[str], targets: Iterable[str]) -> list[float]:
        """A token's mean log-probability in each target, under the last pass with its own draft."""
        work, codec = BatchWork(self._loaded), self._loaded.codec
        segments, texts = whole_segments(codec, sources), list(cleaned(targets))
        require(len(segments) == len(texts), f"{len(segments)} sources have {len(texts)} targets")
        return work.run(work.score, segments, list(map(codec.target_pieces, texts, segments)))

    def score_lists(
        self, sources: Iterable[str], lists: Iterable[Iterable[str]], *, passes: int | None = None
    ) -> list[list[float]]:
        """The whole log-probability of each hypothesis in each source's list."""
        work = BatchWork(self._loaded, passes=passes)
        segments, lists = whole_segments(self._loaded.codec, sources), list(lists)
        require(len(segments) == len(lists), f"{len(segments)} sources have {len(lists)} lists")
        jobs = zip(segments, map(cleaned, lists), strict=True)
        return work.generator.map(lambda job: work.score_list(*job), jobs)
