"""The Python interface's refusals, on the report's folders of random weights."""

import numpy as np
import pytest
import torch

import fairseq_delib
from fairseq_delib import InputError
from fairseq_delib import folder as layout


def test_damaged_weights_give_no_vectors_or_scores(model_folder):
    folder = model_folder("rnnsearch")
    saved = torch.load(folder / layout.WEIGHTS, weights_only=False)
    saved["model"]["encoder.bridge.weight"][0, 0] = torch.inf
    torch.save(saved, folder / layout.WEIGHTS)
    with pytest.raises(InputError, match=r"encoder\.bridge\.weight has NaN or infinity"):
        fairseq_delib.load(folder)


def test_counts_are_whole_numbers_of_any_type_and_lists_match_their_sources(two_passes):
    model, lines = fairseq_delib.load(two_passes), ["Cat sees dog."]
    expected = model.deliberate(lines, beam=3, nbest=2)
    assert model.deliberate(lines, beam=np.int64(3), nbest=np.int64(2)) == expected
    with pytest.raises(InputError, match="whole number"):
        model.deliberate(lines, nbest=1.5)
    with pytest.raises(InputError, match="1 sources have 2 lists"):
        model.score_lists(lines, [["a"], ["b"]])
