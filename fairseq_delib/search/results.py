"""Hypotheses in the form that fairseq's commands print."""

from typing import Any

import torch

from fairseq_delib.search.hypotheses import Hypotheses

# For each sentence, its hypotheses, best first.
Results = list[list[dict[str, Any]]]


@torch.inference_mode(False)  # fairseq's commands write to these tensors.
def as_results(found: Hypotheses, count: int | None = None) -> Results:
    tokens, log_probs, scores = (x.numpy() for x in (found.tokens, found.log_probs, found.scores))
    return [
        [
            {
                "tokens": torch.from_numpy(tokens[sentence, rank, :length]),
                "positional_scores": torch.from_numpy(log_probs[sentence, rank, :length]),
                "score": torch.from_numpy(scores[sentence, rank, ...]),
                "attention": None,
                "alignment": None,
            }
            for rank, length in enumerate(lengths[:count])
            if length
        ]
        for sentence, lengths in enumerate(found.lengths.tolist())
    ]
