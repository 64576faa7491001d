"""Training in bf16 on a CPU: the gradient of fp32, from products of few distinct shapes."""

import pytest
import torch
import toys
from torch.utils._python_dispatch import TorchDispatchMode

from fairseq_delib.criterions.lower_bound import DeliberationLowerBound, LowerBoundConfig
from fairseq_delib.ops.linear import padded_count


def loss_of(model, sample):
    if model.passes == 1:
        return model(**sample["net_input"], features_only=True).likelihood(sample["target"]).loss
    # Empty drafts, because rounding could change a longer one.
    cfg = LowerBoundConfig(train_draft_max_len_a=0, train_draft_max_len_b=0, sentence_avg=False)
    return DeliberationLowerBound(cfg, toys.task())(model, sample)[0]


class ProductSizes(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.__name__.partition(".")[0] in ("mm", "addmm", "addmm_", "bmm"):
            self.seen |= {n for x in args[-2:] if x.dtype == torch.bfloat16 for n in x.shape}
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
def test_every_weights_gradient_is_near_fp32s(arch):
    """Drafting comes first, with no gradient, and autocast keeps the weights that it converts."""
    model, sample, found = toys.model(arch), toys.random_batch(40), []
    for bf16 in (False, True):
        with torch.autocast("cpu", enabled=bf16):
            loss = loss_of(model, sample)
        found.append(torch.autograd.grad(loss, list(model.parameters())))
    largest = max(exact.norm() for exact in found[0])
    for (name, _), exact, near in zip(model.named_parameters(), *found, strict=True):
        assert (near - exact).norm() < 0.1 * exact.norm() + 1e-3 * largest, name


@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
def test_a_batchs_size_reaches_no_product_unrounded(arch):
    model = toys.model(arch)

    def sizes(count):
        with ProductSizes() as products:
            with torch.autocast("cpu"):
                loss = loss_of(model, toys.random_batch(count, seed=count))
            loss.backward()
        return products.seen

    with torch.autocast("cpu"):
        rounded = {padded_count(rows) for rows in range(1000)}
    of_weights = {size for weight in model.parameters() for size in weight.shape}
    seen = sizes(37) | sizes(53)
    assert seen & rounded and seen - rounded <= of_weights
