"""Parallel text: reading it, and holding out pairs that training cannot have seen."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import regex

from fairseq_delib.errors import require
from fairseq_delib.text.files import DEFAULT_ENCODING, read_lines

Pair = tuple[str, str]

_NOT_ALPHANUMERIC = regex.compile(r"[^\p{L}\p{M}\p{N}]+")


@dataclass
class Corpus:
    """The pairs of a file or two, and an account of the rest."""

    unit: str = "line"  # what the numbers count
    languages: Pair | None = None  # if the file names them
    pairs: list[Pair] = field(default_factory=list)
    left_out: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # by reason

    def add(self, number: int, source: str, target: str) -> None:
        if source and target:
            self.pairs.append((source, target))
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
    shared = min(len(sources), len(targets))
    require(
        not any(sources[shared:] + targets[shared:]),  # Editors leave blank lines at the end.
        f"{source} has {len(sources):,} lines and {target} has {len(targets):,}: "
        "line n of one must go with line n of the other",
    )
    return list(zip(sources, targets, strict=False))


def gist(text: str) -> str:
    """What two lines share if they differ only in case, spacing and punctuation."""
    return _NOT_ALPHANUMERIC.sub("", text.casefold())


def hold_out(pairs: list[Pair], count: int, seed: int = 1) -> tuple[list[Pair], list[Pair]]:
    """Split into the rest and up to `count` pairs, no side of which has a duplicate in the rest.

    Pairs without duplicates are taken first. Only if they run out do duplicates leave the rest.
    """
    gists = [(gist(source), gist(target)) for source, target in pairs]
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
