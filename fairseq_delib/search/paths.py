"""Every hypothesis of a search, as a node that points to its parent. No step copies a history."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairseq_delib.search.ensemble import Integers

Values = Sequence[NDArray[Any]]  # what is kept of a word: arrays with a row for each node


class Paths:
    """Node 0 is the empty hypothesis, and its values are the padding."""

    def __init__(self, padding: Values) -> None:
        self._parts, self._count = [(np.array([0]), *padding)], 1

    def extend(self, parents: Integers, values: Values) -> Integers:
        """A new node for each of `parents` (N,)."""
        self._parts.append((parents, *values))
        self._count += len(parents)
        return np.arange(self._count - len(parents), self._count)

    def read(self, nodes: Integers, longest: int) -> tuple[Integers, Values]:
        """The length of the path to each of `nodes` (B, K), and its values (B, K, longest, ...)."""
        parents, *values = map(np.concatenate, zip(*self._parts, strict=True))
        backwards = [nodes]
        for _ in range(longest - 1):
            backwards.append(parents.take(backwards[-1]))
        paths = np.stack(backwards, axis=-1)
        lengths = (paths > 0).sum(axis=-1)
        places = lengths[..., None] - 1 - np.arange(longest)
        paths = np.take_along_axis(paths, places.clip(min=0), axis=-1) * (places >= 0)
        return lengths, [each[paths] for each in values]
