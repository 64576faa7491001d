"""Training in bf16 on a CPU: the gradient of fp32, from products of few distinct shapes."""

import pytest
import torch
import toys
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from fairseq_delib.criterions.lower_bound import DeliberationLowerBound, LowerBoundConfig
from fairseq_delib.ops.linear import linear, padded_count

DRAFTS = LowerBoundConfig(
    train_drafts=2, train_draft_max_len_a=0, train_draft_max_len_b=5, sentence_avg=False
)
EVERY_ARCHITECTURE = pytest.mark.parametrize("arch", toys.ARCHITECTURES)


def loss_of(model, sample):
    if model.passes == 1:
        return model(**sample["net_input"], features_only=True).likelihood(sample["target"]).loss
    return DeliberationLowerBound(DRAFTS, toys.task())(model, sample)[0]


def gradients(model, autocast):
    with torch.autocast("cpu", enabled=autocast):
        loss = loss_of(model, toys.random_batch(41))
    return torch.autograd.grad(loss, list(model.parameters()))


class ProductSizes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.__name__.partition(".")[0] in ("mm", "addmm", "addmm_", "bmm"):
            self.seen |= {n for x in args[-2:] if x.dtype == torch.bfloat16 for n in x.shape}
        return function(*args, **kwargs or {})


@EVERY_ARCHITECTURE
def test_padded_rows_change_no_gradient(arch):
    """Under autocast, fp64 is padded but not rounded. Out of training, the drafts are searched."""
    model = toys.model(arch).double()
    assert_close(gradients(model, autocast=True), gradients(model, autocast=False))


@pytest.mark.parametrize("arch", toys.ONE_PASS)
def test_the_gradient_is_near_fp32s(arch):
    model = toys.model(arch)
    exact, near = (torch.cat([x.flatten() for x in gradients(model, on)]) for on in (False, True))
    assert 0 < (near - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("arch", toys.TWO_PASS)
def test_the_weights_that_drafted_still_get_a_gradient(arch):
    """Drafting comes first, with no gradient, and autocast keeps the weights that it converts."""
    assert all(gradient.any() for gradient in gradients(toys.model(arch).train(), autocast=True))


@EVERY_ARCHITECTURE
def test_a_batchs_size_reaches_no_product_unrounded(arch):
    model = toys.model(arch).train()
    with ProductSizes() as products:
        gradients(model, autocast=True)
    rows = products.seen - {size for weight in model.parameters() for size in weight.shape}
    assert rows and all(count % 16 == 0 for count in rows)


def test_rows_take_eight_counts_in_a_doubling():
    with torch.autocast("cpu"):
        assert {padded_count(rows) for rows in range(1025, 2049)} == {*range(1152, 2049, 128)}


@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 3)], ids=str)
def test_a_padded_product_takes_what_torchs_does(shape):
    x, weight = torch.randn(*shape, 4), torch.randn(6, 4)
    with torch.autocast("cpu"):
        assert_close(linear(x, weight), torch.nn.functional.linear(x, weight))
