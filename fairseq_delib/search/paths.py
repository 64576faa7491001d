"""Every hypothesis of a search, as a node that points to its parent. No step copies a history."""

import numpy as np

from fairseq_delib.search.ensemble import Floats, Integers


class Paths:
    """Node 0 is the empty hypothesis."""

    def __init__(self, pad: int) -> None:
        self._parts = [(np.array([0]), np.array([pad]), np.zeros(1, np.float32))]
        self._count, self._pad = 1, pad

    def extend(self, parents: Integers, words: Integers, totals: Floats) -> Integers:
        """New nodes, in the shape of the arguments. `totals` are their log-probabilities."""
        self._parts.append((parents, words, totals))
        self._count += parents.size
        return np.arange(self._count - parents.size, self._count).reshape(parents.shape)

    def read(self, nodes: Integers, longest: int) -> tuple[Integers, Floats, Integers]:
        """The padded words (..., longest) up to each node, the total after each, and the length."""
        parents, words, totals = (
            np.concatenate(x, axis=None) for x in zip(*self._parts, strict=True)
        )
        backwards = [nodes]
        for _ in range(longest - 1):
            backwards.append(parents.take(backwards[-1]))
        paths = np.stack(backwards, axis=-1)
        lengths = (paths > 0).sum(axis=-1)
        places = lengths[..., None] - 1 - np.arange(longest)
        paths = np.take_along_axis(paths, places.clip(min=0), axis=-1)
        return np.where(places < 0, self._pad, words[paths]), totals[paths], lengths
