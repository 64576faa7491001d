"""The encoder's sentence vectors in two dimensions, as in Sutskever et al.'s Figure 2."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fairseq_delib.errors import require
from fairseq_delib.evaluation.metric import Array
from fairseq_delib.text.files import name_of, read_lines

FEWEST_PHRASES, MOST_PHRASES = 3, 100
SAMPLED_PHRASES = 12


@dataclass(frozen=True)
class Phrase:
    text: str
    group: int = 0  # Phrases of a group share a colour.


def read_phrases(path: str, encoding: str) -> list[Phrase]:
    """One phrase a line. A blank line starts a new group."""
    groups = (lines for has_text, lines in groupby(read_lines(path, encoding), bool) if has_text)
    phrases = [Phrase(line, group) for group, lines in enumerate(groups) for line in lines]
    require(
        FEWEST_PHRASES <= len(phrases) <= MOST_PHRASES,
        f"the plot takes {FEWEST_PHRASES} to {MOST_PHRASES} phrases, one a line, "
        f"and {name_of(path)} has {len(phrases):,}",
    )
    return phrases


def sample_phrases(sources: Iterable[str]) -> list[Phrase]:
    """Some of the shorter half of the sources, or none if they are too few to plot."""
    distinct = sorted(dict.fromkeys(filter(None, sources)), key=len)
    step = max(1, len(distinct) // 2 // SAMPLED_PHRASES)
    chosen = distinct[step // 2 :: step][:SAMPLED_PHRASES]
    return [Phrase(text) for text in chosen] if len(chosen) >= FEWEST_PHRASES else []


def project(vectors: Array) -> tuple[Array, Array]:
    """PCA: (N, D) -> the points (N, 2), and the share of the variance along each axis (2,)."""
    left, spreads, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    variances = spreads**2
    return left[:, :2] * spreads[:2], variances[:2] / (variances.sum() or 1)
