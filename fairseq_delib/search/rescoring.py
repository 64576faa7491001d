"""Score many hypotheses of one sentence. Each prefix that they share is read once."""

from collections.abc import Sequence

import numpy as np
import torch

from fairseq_delib.search.ensemble import Ensemble
from fairseq_delib.search.step import Reader

# A Transformer's hypotheses attend over their whole tree, so a very wide one is cut into parts.
HYPOTHESES_A_TREE = 100

Words = tuple[int, ...]


@torch.no_grad()
def list_log_probs(readers: Sequence[Reader], hypotheses: Sequence[Words]) -> list[float]:
    """Each hypothesis's log-probability. `readers` hold one sentence; hypotheses end in EOS."""
    if readers[0].decoder.reverses:
        hypotheses = [(*words[-2::-1], words[-1]) for words in hypotheses]
    distinct = sorted(set(hypotheses))
    totals: dict[Words, float] = {}
    for start in range(0, len(distinct), HYPOTHESES_A_TREE):
        totals |= _walk_tree(readers, distinct[start : start + HYPOTHESES_A_TREE])
    return [totals[hypothesis] for hypothesis in hypotheses]


def _walk_tree(readers: Sequence[Reader], hypotheses: Sequence[Words]) -> dict[Words, float]:
    model = Ensemble(readers)
    totals = dict.fromkeys(hypotheses, 0.0)
    places = dict.fromkeys(hypotheses, 0)  # each hypothesis's node at the current depth
    words = np.array([[model.eos]])
    for depth in range(max(map(len, hypotheses))):
        edges = {hypothesis: (place, hypothesis[depth]) for hypothesis, place in places.items()}
        nodes, next_words = np.array(list(edges.values())).T
        log_probs = model.log_probs(words)[nodes, next_words].tolist()

        children: dict[tuple[int, int], int] = {}
        places = {}
        for (hypothesis, edge), log_prob in zip(edges.items(), log_probs, strict=True):
            totals[hypothesis] += log_prob
            if len(hypothesis) > depth + 1:
                places[hypothesis] = children.setdefault(edge, len(children))
        if children:
            parents, words = np.array(list(children)).T[:, None].copy()
            model.follow(parents)
    return totals
