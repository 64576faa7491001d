"""Notice a data-bin that is not a stock checkpoint's, although its dictionaries have the sizes.

A stock checkpoint has no checksum of them. But a trained model that reads other words' numbers is
sure of itself and wrong, where a model that has learnt little is only unsure.
"""

import torch
from fairseq.data import language_pair_dataset

from fairseq_delib.models.model import Model
from fairseq_delib.pack.data_bin import Language

TRAINED_UPDATES = 200  # Freshly initialised weights are sure of themselves too.
SENTENCES, MOST_PIECES = 32, 64
MARGIN = 1.0  # nats a piece


@torch.no_grad()
def is_unfamiliar(model: Model, source: Language, target: Language) -> bool:
    """Whether the sample surprises the model more than it expects, and more than a word count."""
    most = min(MOST_PIECES, *model.max_positions()) - 1
    pairs = [x for x in zip(source.sample, target.sample, strict=False) if max(map(len, x)) <= most]
    rows = [
        {"id": 0, "source": _numbered(left, source), "target": _numbered(right, target)}
        for left, right in pairs[:SENTENCES]
    ]
    if not rows:
        return False
    batch = language_pair_dataset.collate(rows, target.dictionary.pad(), target.dictionary.eos())
    real = batch["target"].ne(target.dictionary.pad())
    log_probs, words = (
        model(**batch["net_input"])[0][real].log_softmax(dim=1),
        batch["target"][real],
    )
    surprise = -log_probs.gather(1, words[:, None]).mean()
    expected = torch.special.entr(log_probs.exp()).sum(dim=1).mean()
    by_counts = torch.special.entr(words.bincount() / len(words)).sum()
    return bool(surprise > max(expected, by_counts) + MARGIN)


def _numbered(pieces: list[str], language: Language) -> torch.Tensor:
    return torch.tensor([*map(language.dictionary.index, pieces), language.dictionary.eos()])
