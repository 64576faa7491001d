"""Every architecture's search on the device, against the CPU in fp32."""

from argparse import Namespace

import pytest
import torch
import toys
from fairseq import utils

# The error in a mean log-probability. cuDNN's recurrent layers may use TF32 even in fp32.
TOLERANCES = {torch.float32: 5e-3, torch.float16: 5e-2}
SEARCHES = {"ours": {}, "fairseq's": {"no_repeat_ngram_size": 2}}


def best(arch, sample, device="cpu", dtype=torch.float32, order="forward", **options):
    model = toys.model(arch, draft_order=order).to(device, dtype)
    generator = toys.task().build_generator([model], Namespace(beam=3, max_len_b=6, **options))
    found = generator.generate([model], utils.apply_to_sample(lambda x: x.to(device), sample))
    return [hypotheses[0] for hypotheses in found]


def assert_mostly_agree(found, expected, tolerance):
    """A near tie, in a draft or in the output, may fall the other way in a few sentences."""
    same = [
        one["tokens"].tolist() == other["tokens"].tolist()
        and abs(float(one["score"]) - float(other["score"])) < tolerance
        for one, other in zip(found, expected, strict=True)
    ]
    assert sum(same) >= 0.8 * len(same)
    assert all(one["score"].dtype == torch.float32 for one in found)


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
def test_search_finds_what_it_does_on_the_cpu(arch, dtype, search, device):
    sample, options = toys.random_batch(30), SEARCHES[search]
    found, expected = best(arch, sample, device, dtype, **options), best(arch, sample, **options)
    assert_mostly_agree(found, expected, TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
def test_references_score_as_they_do_on_the_cpu(arch, dtype, device):
    sample = toys.random_batch(30)
    found = best(arch, sample, device, dtype, score_reference=True)
    assert_mostly_agree(found, best(arch, sample, score_reference=True), TOLERANCES[dtype])


@pytest.mark.parametrize("dtype", TOLERANCES, ids=str)
@pytest.mark.parametrize("arch", toys.TWO_PASS)
def test_reversed_drafts_give_the_advice_of_the_cpu(arch, dtype, device):
    sample = toys.random_batch(30)
    found, expected = (
        best(arch, sample, device, dtype, "reversed"),
        best(arch, sample, order="reversed"),
    )
    assert_mostly_agree(found, expected, TOLERANCES[dtype])
