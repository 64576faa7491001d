"""Reduced precision on a CPU, and stand-ins for the fused kernels that fairseq uses on a GPU."""

import logging
import sys
from argparse import Namespace
from collections import Counter
from types import SimpleNamespace

import pytest
import stock
import torch
import toys
from fairseq import ngram_repeat_block, utils
from fairseq.optim import adam

from fairseq_delib.criterions.lower_bound import DeliberationLowerBound, LowerBoundConfig

FLAGS = (
    """
    --user-dir fairseq_delib --task deliberation --arch delib_transformer --optimizer adam --cpu
    --criterion deliberation_lower_bound --lr 0.01 --batch-size 16 --max-update 2 --num-workers 0
""".split()
    + toys.as_flags(toys.TRANSFORMER)
)


class TorchWithGpu:
    """For the one module that asks whether to use a kernel."""

    cuda = SimpleNamespace(is_available=lambda: True)

    def __getattr__(self, name):
        return getattr(torch, name)


@pytest.mark.parametrize("precision", ["--precision=fp32", "--fp16"])
def test_training_reaches_apexs_norm_adam_and_gradient_norm(precision, data, tmp_path, monkeypatch):
    calls, norms_used = Counter(), set()

    class FusedLayerNorm(torch.nn.LayerNorm):
        def forward(self, x):
            norms_used.add(self)
            return super().forward(x)

    class FusedAdam(adam.Adam):
        def __init__(self, *args, use_fp16_stats, **kwargs):
            super().__init__(*args, **kwargs)

        def step(self, closure=None):
            calls["adam"] += 1
            super().step()

    def total_norm(gradients):
        calls["gradient norm"] += 1
        return torch.cat([gradient.flatten() for gradient in gradients]).norm()

    layer_norm = sys.modules["fairseq.modules.layer_norm"]
    for module, name, stand_in in [
        (layer_norm, "torch", TorchWithGpu()),
        (layer_norm, "has_fused_layernorm", True),
        (layer_norm, "FusedLayerNorm", FusedLayerNorm),
        (adam, "torch", TorchWithGpu()),
        (adam, "get_fused_adam_class", lambda: FusedAdam),
        (utils, "multi_tensor_l2norm_available", True),
        (utils, "multi_tensor_total_norm", total_norm),
    ]:
        monkeypatch.setattr(module, name, stand_in, raising=False)
    flags = [precision, "--fp16-init-scale=1", "--fp16-no-flatten-grads", "--save-dir", tmp_path]
    stock.run("train", data, *FLAGS, *flags)

    weights = torch.load(tmp_path / "checkpoint_last.pt")["model"]
    assert len(norms_used) == sum(name.endswith("norm.weight") for name in weights) > 0
    assert calls == {"adam": 2, "gradient norm": 2}


def test_search_reaches_the_kernel_that_blocks_ngrams(monkeypatch):
    def ban_one_word(tokens, log_probs, *sizes):
        return log_probs.index_fill(1, torch.tensor([banned]), -torch.inf)

    def words():
        model, options = toys.model("delib_transformer"), {"no_repeat_ngram_size": 9}
        generator = toys.task().build_generator([model], Namespace(max_len_b=4, **options))
        results = generator.generate([model], toys.random_batch())
        return [word for found in results for word in found[0]["tokens"].tolist()]

    banned = words()[0]
    kernel = SimpleNamespace(forward=ban_one_word)
    monkeypatch.setattr(ngram_repeat_block, "is_cuda_extension_usable", lambda: True)
    monkeypatch.setattr(ngram_repeat_block, "ngram_repeat_block_cuda", kernel, raising=False)
    assert banned not in words()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("arch", ["delib_rnnsearch", "delib_transformer"])
def test_rewards_and_summed_log_probabilities_stay_in_fp32(arch, dtype):
    """This batch's loss is beyond the range of fp16, and far beyond the steps of bf16."""
    sample = toys.random_batch(100, longest=30)
    cfg = LowerBoundConfig(
        train_draft_max_len_a=0, train_draft_max_len_b=0, sentence_avg=False, estimator="paper"
    )
    logs = []
    for kind in (torch.float32, dtype):
        model = toys.model(arch)
        model.second_pass.output.weight.data *= 100
        loss, _, log = DeliberationLowerBound(cfg, toys.task())(model.to(kind), sample)
        assert {x.dtype for x in (loss, *log.values()) if torch.is_tensor(x)} == {torch.float32}
        logs.append({key: float(log[key]) for key in ("loss", "reward_sum", "reward_squares")})
    assert logs[0]["loss"] > torch.finfo(torch.float16).max
    assert logs[1] == pytest.approx(logs[0], rel=0.02)


@pytest.mark.parametrize("flag", ["--fp16", "--memory-efficient-fp16"])
def test_an_overflow_lowers_the_loss_scale_and_training_goes_on(flag, data, tmp_path, caplog):
    with caplog.at_level(logging.INFO):
        stock.run("train", data, *FLAGS, flag, "--fp16-init-scale=65536", "--save-dir", tmp_path)
    assert "gradient overflow detected" in caplog.text
    state = torch.load(tmp_path / "checkpoint_last.pt")
    assert state["optimizer_history"][-1]["num_updates"] == 2
    assert all(weight.isfinite().all() for weight in state["model"].values())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--bf16", "mode for TPUs: train with --precision bf16"),
        ("--memory-efficient-bf16", "mode for TPUs"),
        ("--amp", "--amp needs a GPU"),
        ("--fp16 --precision bf16", "cannot be combined"),
    ],
)
def test_precisions_that_would_not_take_effect_are_refused(flags, message):
    with pytest.raises(OSError, match=message):
        stock.run("train", "bin", *FLAGS, *flags.split())
