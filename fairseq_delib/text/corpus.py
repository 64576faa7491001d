"""Parallel text: reading it, and holding out pairs that training cannot have seen."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

import regex

from fairseq_delib.errors import require
from fairseq_delib.text.files import DEFAULT_ENCODING, name_of, read_lines

Pair = tuple[str, str]
Example = tuple[str, ...]  # a source, its target and, to learn polishing, another system's draft
Row = TypeVar("Row", bound=Example)

_NOT_ALPHANUMERIC = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


@dataclass
class Corpus:
    """The pairs of a file or two, and an account of the rest."""

    unit: str = "line"  # what the numbers count
    languages: Pair | None = None  # if the file names them
    pairs: list[Example] = field(default_factory=list)
    left_out: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # by reason

    def add(self, number: int, source: str, target: str, *draft: str) -> None:
        if source and target:
            self.pairs.append((source, target, *draft))
        elif source or target:
            self.left_out["blank on one side"].append(number)

    def omissions(self) -> list[str]:
        return [
            f"Left out {len(numbers):,}: {reason} (first at {self.unit} {numbers[0]:,})."
            for reason, numbers in self.left_out.items()
        ]


def read_pairs(
    source: str | Path, target: str | Path, encoding: str = DEFAULT_ENCODING
) -> list[Pair]:
    """Line n of one file with line n of the other, blank lines included."""
    sources, targets = (list(read_lines(path, encoding)) for path in (source, target))
    for path, lines in ((source, sources), (target, targets)):
        require(any(lines), f"{path} has no text")
    return list(side_by_side(sources, targets, (source, target)))[: len(targets)]


def side_by_side(
    lines: Iterable[str], others: Iterable[str], names: tuple[str | Path, str | Path]
) -> Iterator[Pair]:
    """Each of `lines` with its partner. Either may end in blank lines, as editors leave them."""
    counts, uneven = [0, 0], False
    for line, other in zip_longest(lines, others):
        counts = [counts[0] + (line is not None), counts[1] + (other is not None)]
        uneven = uneven or (counts[0] != counts[1] and bool(line or other))
        if line is not None and not uneven:
            yield line, other or ""
    require(
        not uneven,
        f"{name_of(names[0])} has {counts[0]:,} lines and {name_of(names[1])} has {counts[1]:,}: "
        "line n of one must go with line n of the other",
    )


def gist(text: str) -> str:
    """What two lines share if they differ only in case, spacing and punctuation."""
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


def hold_out(pairs: list[Row], count: int, seed: int = 1) -> tuple[list[Row], list[Row]]:
    """Split into the rest and up to `count` pairs, no side of which has a duplicate in the rest.

    Pairs without duplicates are taken first. Only if they run out do duplicates leave the rest.
    """
    gists = [(gist(pair[0]), gist(pair[1])) for pair in pairs]
    sources, targets = (Counter(side) for side in zip(*gists, strict=True))
    order = list(range(len(pairs)))
    random.Random(seed).shuffle(order)
    order.sort(key=lambda index: sources[gists[index][0]] + targets[gists[index][1]])
    held = sorted(order[:count])
    held_sources, held_targets = ({gists[index][side] for index in held} for side in (0, 1))
    rest = [
        pair
        for pair, (source, target) in zip(pairs, gists, strict=True)
        if source not in held_sources and target not in held_targets
    ]
    return rest, [pairs[index] for index in held]
