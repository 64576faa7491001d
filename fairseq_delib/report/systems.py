"""The texts that the report compares, and what it cost to decode them."""

from dataclasses import dataclass

from tqdm import tqdm

from fairseq_delib.by_line import WINDOW_LINES
from fairseq_delib.hub import Translator
from fairseq_delib.results import Deliberation


@dataclass(frozen=True)
class Search:
    beam: int
    draft_beam: int
    passes: int


@dataclass(frozen=True)
class System:
    """A way of decoding, and what it wrote for each line."""

    role: str  # "draft", "final" or "alone", which gives it one colour throughout the page
    title: str
    method: str
    lines: list[str]
    seconds: float  # summed over the cores, without the pass before it


@dataclass(frozen=True)
class Systems:
    final: System
    draft: System | None = None  # None if one pass ran
    # The first pass at the final's beam. Without it, a wider beam's gain would pass for the
    # second pass's. None if the draft has that beam already.
    alone: System | None = None

    @property
    def all(self) -> list[System]:
        return [system for system in (self.draft, self.final, self.alone) if system]


def decode(translator: Translator, sources: list[str], search: Search) -> Systems:
    beam = f"beam {search.beam}"
    results, seconds = _run(translator, sources, search, "translating")
    outputs = [result.output for result in results]
    if search.passes == 1:
        return Systems(System("final", "Output", f"one pass, {beam}", outputs, _total(seconds)))

    drafts, method = [each.draft or "" for each in results], f"first pass, beam {search.draft_beam}"
    draft = System("draft", "Draft", method, drafts, seconds["draft"])
    final = System("final", "Final", f"second pass, {beam}", outputs, seconds["final"])
    if search.draft_beam == search.beam:
        return Systems(final, draft)

    one_pass = Search(search.beam, search.draft_beam, passes=1)
    results, seconds = _run(translator, sources, one_pass, "first pass alone")
    outputs = [result.output for result in results]
    alone = System("alone", "One pass", f"first pass, {beam}", outputs, _total(seconds))
    return Systems(final, draft, alone)


def _run(
    translator: Translator, sources: list[str], search: Search, title: str
) -> tuple[list[Deliberation], dict[str, float]]:
    results: list[Deliberation] = []
    seconds: dict[str, float] = {}
    with tqdm(total=len(sources), desc=title, unit=" lines", disable=None) as progress:
        for start in range(0, len(sources), WINDOW_LINES):
            window = sources[start : start + WINDOW_LINES]
            results += translator.deliberate(window, **vars(search), seconds=seconds)
            progress.update(len(window))
    return results, seconds


def _total(seconds: dict[str, float]) -> float:
    return sum(seconds.values())
