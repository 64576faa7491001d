"""Where the last pass looked, for a few sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fairseq_delib.hub import Translator
from fairseq_delib.report import plots
from fairseq_delib.report.sentences import Sentence
from fairseq_delib.report.systems import Search
from fairseq_delib.results import Attention
from fairseq_delib.text.tokeniser import SPACE

EXAMPLES, CANDIDATES = 6, 15
MOST_SEGMENTS = 3  # of a line that is translated in parts
# Larger maps do not fit side by side on a screen. Subwords are known only after `attend`.
READABLE_SUBWORDS, READABLE_CHARACTERS = 32, 110


@dataclass(frozen=True)
class Map:
    """A picture with one pixel for each weight. The browser sets the labels, in any script."""

    memory: str  # "source" or "draft"
    columns: list[str]
    rows: list[str]
    picture: str


@dataclass(frozen=True)
class Example:
    sentence: Sentence
    segments: list[list[Map]]


def examples(
    translator: Translator, sentences: Sequence[Sentence], search: Search
) -> list[Example]:
    """The sentences that changed most, short ones first. None for a model without attention."""
    candidates = sorted((each for each in sentences if each.source), key=_rank)[:CANDIDATES]
    found = translator.attend([sentence.source for sentence in candidates], **vars(search))
    pairs = zip(candidates, found, strict=True)
    chosen = sorted(pairs, key=lambda pair: (not pair[0].edits, _is_large(pair[1])))[:EXAMPLES]
    made = (
        Example(sentence, [list(_maps(segment)) for segment in segments[:MOST_SEGMENTS]])
        for sentence, segments in chosen
    )
    return [example for example in made if any(example.segments)]


def _rank(sentence: Sentence) -> tuple[bool, bool, int]:
    texts = ([sentence.source], sentence.draft or [], sentence.final)
    longest = max(sum(map(len, runs)) for runs in texts)
    return not sentence.edits, longest > READABLE_CHARACTERS, -sentence.edits


def _is_large(segments: Sequence[Attention]) -> bool:
    texts = (text for each in segments for text in (each.source, each.draft or [], each.output))
    return any(len(text) > READABLE_SUBWORDS for text in texts)


def _maps(found: Attention) -> Iterator[Map]:
    memories = {
        "source": (found.source, found.over_source),
        "draft": (found.draft, found.over_draft),
    }
    for memory, (pieces, weights) in memories.items():
        if pieces and weights is not None:
            yield Map(memory, _labels(pieces), _labels(found.output), plots.heat_map(weights))


def _labels(pieces: list[str]) -> list[str]:
    """Without the mark that starts a word, which would clutter nearly every label."""
    return [piece.removeprefix(SPACE) or "␣" for piece in pieces]
