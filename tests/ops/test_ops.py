"""Each tuned operation against its plain form."""

import math

import pytest
import torch
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pack_padded_sequence
from torch.testing import assert_close

from fairseq_delib.ops import precision
from fairseq_delib.ops.attention import Keys, additive_mask, dot_product_attention
from fairseq_delib.ops.cross_entropy import Targets, cross_entropy
from fairseq_delib.ops.dropout import Dropout
from fairseq_delib.ops.packing import Packing, TimeOrder
from fairseq_delib.ops.selection import draw, top_k


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("scale", [1, 300], ids=["ordinary", "underflowing"])
def test_blockwise_loss_and_gradient_are_fairseqs(smoothing, scale):
    shapes = (600, 5), (11, 5), (11,)
    features, weight, bias = inputs = [torch.randn(s).double().requires_grad_() for s in shapes]
    targets = Targets(torch.randint(11, (600,)), torch.randn(600).double(), smoothing)
    plain = (scale * features @ weight.T + bias).log_softmax(dim=1)
    losses, nll = label_smoothed_nll_loss(plain, targets.words, smoothing, reduce=False)
    expected = (losses * targets.weights).sum()

    loss, log_probs = cross_entropy(scale * features, weight, bias, targets)
    assert_close((loss, log_probs), (expected, -nll))
    assert_close(torch.autograd.grad(3 * loss, inputs), torch.autograd.grad(3 * expected, inputs))


def test_large_rewards_do_not_overflow_in_fp16():
    features, weight = torch.full((256, 4), 8.0).half(), torch.zeros(2, 4, requires_grad=True)
    targets = Targets(torch.zeros(256, dtype=torch.long), torch.full((256,), -100.0))
    (gradient,) = torch.autograd.grad(cross_entropy(features, weight, None, targets)[0], weight)
    assert_close(gradient[0], torch.full((4,), 256 * 100 * 8 / 2))


def test_bf16_loss_and_gradient_are_near_fp32s():
    features, weight = inputs = [torch.randn(s, requires_grad=True) for s in ((300, 16), (50, 16))]
    targets = Targets(torch.randint(50, (300,)), torch.ones(300), 0.1)
    exact, _ = cross_entropy(features, weight, None, targets)
    with precision.training_precision("bf16", torch.device("cpu")):
        rounded, _ = cross_entropy(features, weight, None, targets)
    assert rounded != exact and rounded.item() == pytest.approx(exact.item(), rel=1e-3)
    for near, wanted in zip(
        *(torch.autograd.grad(x, inputs) for x in (rounded, exact)), strict=True
    ):
        assert (near - wanted).norm() < 0.02 * wanted.norm()


@pytest.mark.parametrize(
    ("choice", "has_bf16", "expected"),
    [("auto", True, torch.bfloat16), ("auto", False, torch.float32), ("fp32", True, torch.float32)],
)
def test_auto_precision_follows_the_processor(choice, has_bf16, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    with precision.training_precision(choice, torch.device("cpu")):
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == expected


@given(st.integers(1, 60), st.integers(1, 5))
def test_attention_and_its_gradient_are_torchs(length, count):
    shapes = (2, count, 6), (2, 3, length, 2), (2, 3, length, 2)
    queries, keys, values = inputs = [torch.randn(s).double().requires_grad_() for s in shapes]
    hidden = torch.arange(length) > torch.randint(length, (2, 1, 1, 1))
    mask = additive_mask(hidden, torch.float64)
    heads = queries.unflatten(2, (3, 2)).transpose(1, 2)
    expected = scaled_dot_product_attention(heads, keys, values, mask).transpose(1, 2).flatten(2)
    found = dot_product_attention(queries, Keys(keys, values, mask))
    assert_close(*([x, *torch.autograd.grad(x.sin().sum(), inputs)] for x in (found, expected)))


@pytest.mark.parametrize("rate", [0.001, 0.1, 0.5])
def test_dropout_has_its_rate_in_every_position_and_keeps_the_mean(rate):
    dropout, ones = Dropout(rate), torch.ones(1000, 9)
    for apply in (dropout, lambda x: dropout.add_to(x, x) - 1):
        kept = torch.cat([apply(ones) for _ in range(400)])
        assert_close(kept.unique(), torch.tensor([0, 1 / (1 - rate)]))
        tolerance = 5 * math.sqrt(rate / len(kept)) + 4e-4
        assert_close(
            (kept == 0).float().mean(dim=0), torch.full((9,), rate), atol=tolerance, rtol=0
        )
    assert dropout.eval()(ones) is ones


@given(st.lists(st.integers(1, 40), min_size=1, max_size=9), st.booleans())
def test_packing_keeps_every_token(lengths, bf16):
    padding = torch.arange(41) >= torch.tensor(lengths)[:, None]
    grid = torch.randn(len(lengths), 41, 2)
    with torch.autocast("cpu", enabled=bf16):
        packing = Packing.of(padding)
    rows = packing.pack(grid)
    assert sum(lengths) <= len(rows) <= sum(lengths) + max(15, sum(lengths) // 8) * bf16
    assert_close(packing.unpack(rows)[~padding], grid[~padding])


@given(st.lists(st.integers(1, 12), min_size=1, max_size=9))
def test_time_order_is_torchs(lengths):
    lengths, grid = torch.tensor(lengths), torch.randn(len(lengths), 13, 2)
    order = TimeOrder.of(torch.arange(13) >= lengths[:, None])
    expected = pack_padded_sequence(
        grid[order.sentences], lengths[order.sentences], batch_first=True
    )
    assert_close((order.packing.pack(grid), order.sizes), (expected.data, expected.batch_sizes))


@given(st.integers(1, 9), st.integers(24, 20_000), st.integers(1, 24), st.floats(0, 1))
def test_top_k_is_torchs(rows, columns, k, masked):
    scores = torch.randn(rows, columns).masked_fill_(torch.rand(rows, columns) < masked, -math.inf)
    scores[0, -1] = 9
    values, places = top_k(scores, k)
    assert_close(values, scores.topk(k).values)
    assert_close(scores.gather(1, places), values)
    assert all(len(set(row)) == k for row in places.tolist())


def test_draw_follows_the_distribution():
    probs = torch.tensor([0, 0.1, 0, 0.6, 0.3, 0])
    shares = draw(probs.expand(100_000, -1).contiguous())[:, 0].bincount(minlength=6) / 100_000
    assert_close(shares, probs, atol=0.006, rtol=0)
    assert not shares[probs == 0].any()
