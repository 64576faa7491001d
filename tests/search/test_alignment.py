"""Attention weights, against stock fairseq's and against what they must mean."""

from argparse import Namespace

import pytest
import torch
import toys
from fairseq import utils
from fairseq.models.transformer import TransformerModel
from torch.testing import assert_close

from fairseq_delib import InputError
from fairseq_delib.search.alignment import attention
from fairseq_delib.search.compiled import open_pass


def aligned(model, sample, kind):
    flags = Namespace(beam=3, max_len_b=6, print_alignment=kind)
    found = toys.task().build_generator([model], flags).generate([model], sample)
    return [[each["alignment"] for each in hypotheses] for hypotheses in found], found


@torch.no_grad()
def over_source(model, source, target):
    return attention([model], [open_pass(model, source)], source, target).over_source


def test_a_transformers_attention_is_stock_fairseqs(tmp_path):
    args = Namespace(arch="transformer", _name="transformer", **toys.TRANSFORMER)
    stock = toys.randomised(TransformerModel.build_model(args, toys.task()))
    path = toys.save(stock, tmp_path / "stock.pt", args, {"_name": "translation"})
    ours, sample = toys.build("onepass_transformer", warm_start=path).eval(), toys.random_batch()
    found = over_source(ours, sample["net_input"]["src_tokens"], sample["target"])
    for index, weights in enumerate(found):
        (expected,) = stock(**toys.row(sample, index)["net_input"])[1]["attn"][0]
        assert_close(weights[: len(expected), : expected.size(1)], expected)


@pytest.mark.parametrize("arch", ["rnnsearch", "onepass_transformer"])
def test_a_reversed_source_is_aligned_in_reading_order(arch):
    source, target = toys.sentence([4, 5, 6, 7])[None], toys.sentence([8, 9])[None]
    mirror = [3, 2, 1, 0, 4]
    forward = over_source(toys.model(arch), source[:, mirror], target)
    backward = over_source(toys.model(arch, source_order="reversed"), source, target)
    assert_close(backward, forward[:, :, mirror])


@pytest.mark.parametrize("arch", ["rnnsearch_stacked", *toys.TWO_PASS])
def test_alignments_do_not_depend_on_the_batch_and_hard_ones_follow_soft_ones(arch):
    model, sample = toys.model(arch), toys.random_batch()
    (hard, found), (soft, _) = (aligned(model, sample, kind) for kind in ("hard", "soft"))
    for index, hypotheses in enumerate(found):
        alone = toys.row(sample, index)
        assert aligned(model, alone, "hard")[0] == [hard[index]]
        source = alone["net_input"]["src_tokens"][0]
        for hypothesis, pairs, rows in zip(hypotheses, hard[index], soft[index], strict=True):
            weights = torch.tensor([[float(weight) for weight in row] for row in rows])
            assert_close(weights.sum(dim=1), torch.ones(len(hypothesis["tokens"])))
            assert pairs == utils.extract_hard_alignment(
                weights, source, hypothesis["tokens"], 1, 2
            )


@pytest.mark.parametrize("arch", ["sutskever_lstm", "rnnsearch_review"])
def test_a_model_without_attention_over_words_says_so(arch):
    with pytest.raises(InputError, match="no attention over words"):
        aligned(toys.model(arch), toys.random_batch(), "hard")
