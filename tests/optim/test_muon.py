import copy

import pytest
import torch
import toys
from fairseq.optim.adam import Adam
from torch.testing import assert_close

from fairseq_delib import InputError
from fairseq_delib.optim.muon import FairseqMuon, Matrix, MuonConfig, mark_matrices, orthogonalised

CONFIG = MuonConfig(lr=[0.01], adam_betas="(0.9, 0.98)", weight_decay=0.3)


def marked(arch):
    model = toys.model(arch)
    mark_matrices(model, [len(toys.dictionary())])
    return model


@pytest.mark.parametrize("shape", [(3, 8, 20), (1, 20, 8)])
def test_a_step_keeps_the_singular_vectors_and_levels_their_values(shape):
    x = torch.randn(shape) * 1e-4
    left, _, right = torch.linalg.svd(x, full_matrices=False)
    values = left.mT @ orthogonalised(x) @ right.mT
    diagonal = values.diagonal(dim1=1, dim2=2)
    assert_close(values, torch.diag_embed(diagonal), atol=1e-4, rtol=0)
    assert diagonal.min() > 0.65 and diagonal.max() < 1.21
    assert not orthogonalised(0 * x).any()


def test_word_tables_and_vectors_are_left_to_adam():
    marks = {
        name: getattr(x, "param_group", None) for name, x in marked("rnnsearch").named_parameters()
    }
    assert marks["decoders.0.bottom.cell.weight_ih"] == Matrix(3)
    assert marks["decoders.0.readout.weight"] == Matrix(1)
    for name, mark in marks.items():
        assert (mark is None) == any(x in name for x in ("embedding", "output", "bias", "energy"))


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="torch has Muon from 2.9")
def test_updates_are_those_of_torchs_muon_and_fairseqs_adam():
    model = marked("onepass_transformer")
    twin, before = copy.deepcopy(model), copy.deepcopy(model)
    ours = FairseqMuon(CONFIG, model.parameters())
    pairs = list(zip(model.parameters(), twin.parameters(), strict=True))
    matrices = [theirs for mine, theirs in pairs if hasattr(mine, "param_group")]
    rest = [theirs for mine, theirs in pairs if not hasattr(mine, "param_group")]
    # torch scales a step to a root mean square of 0.2 times its rate.
    muon = torch.optim.Muon(matrices, lr=0.005, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
    adam = Adam(rest, lr=0.01, betas=(0.9, 0.98), weight_decay=0.3)
    for _ in range(4):
        for mine, theirs in pairs:
            mine.grad = torch.randn_like(mine)
            theirs.grad = mine.grad.clone()
        for optimizer in (ours, muon, adam):
            optimizer.step()
        saved = ours.state_dict()
        ours = FairseqMuon(CONFIG, model.parameters())
        ours.load_state_dict(saved)
    for (mine, theirs), start in zip(pairs, before.parameters(), strict=True):
        tolerance = 0.05 if hasattr(mine, "param_group") else 1e-4  # torch's products are bf16.
        assert (mine - theirs).norm() < tolerance * (theirs - start).norm()


def test_weights_that_nobody_marked_are_refused():
    with pytest.raises(InputError, match="needs --task deliberation"):
        FairseqMuon(CONFIG, toys.model("rnnsearch").parameters())
