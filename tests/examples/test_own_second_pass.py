"""examples/own_second_pass, by the commands of its README."""

import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pages
import pytest
import torch

from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.search import compiled

EXAMPLE = pages.ROOT / "examples/own_second_pass"
TRAINED, DOUBT = "doubting/checkpoint_best.pt", "decoders.1.doubt"
PLUGIN = "data-bin --user-dir doubt --task deliberation"


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    shutil.copytree(EXAMPLE / "doubt", folder / "doubt")
    pages.write_fairseq_files(folder)
    with chdir(folder):
        pages.follow("examples/own_second_pass/README.md", folder)
        yield folder


def generate(path, flags=""):
    """Each sentence's draft and final text, and the log-probabilities of the latter's words."""
    log = pages.run_line(f"fairseq-generate {PLUGIN} --path {path} --retain-iter-history {flags}")
    rows = sorted(line.split("\t") for line in log.splitlines())
    texts = {name: rest[-1] for name, *rest in rows if name.startswith("E-")}
    scores = [float(x) for name, *rest in rows if name.startswith("P-") for x in rest[0].split()]
    assert len(texts) == 2 * pages.TEST_LINES
    return texts, scores


def with_doubt(path, scale):
    """A few updates barely move new weights, so this gives them a size that shows."""
    checkpoint = Checkpoint.read(path)
    for name, weight in checkpoint.weights.items():
        if ".memory_attentions.1.output." in name:
            weight.normal_(generator=torch.Generator().manual_seed(0))
    checkpoint.weights[DOUBT].normal_(std=scale, generator=torch.Generator().manual_seed(0))
    checkpoint.write(changed := Path(f"doubt{scale}.pt"))
    return changed


def drafts(texts):
    return {name: text for name, text in texts.items() if name.endswith("_0")}


def test_training_moves_the_new_weight_from_zero():
    assert Checkpoint.read(TRAINED).weights[DOUBT].ne(0).all()


def test_the_new_weight_changes_the_second_pass_alone():
    (texts, scores), (plain_texts, plain_scores) = (
        generate(with_doubt(TRAINED, x)) for x in (3, 0)
    )
    assert drafts(texts) == drafts(plain_texts)
    assert scores != pytest.approx(plain_scores, abs=0.01)


@pytest.mark.parametrize("arch", ["doubt_transformer", "doubt_rnnsearch"])
def test_compiled_decoding_equals_plain_torch(arch, monkeypatch):
    path = TRAINED
    if arch == "doubt_rnnsearch":
        path = "rnn/checkpoint_best.pt"
        pages.run_line(
            f"fairseq-train {PLUGIN} --arch {arch} --encoder-embed-dim 8 --encoder-hidden-size 8 "
            "--criterion deliberation_lower_bound --optimizer adam --lr 0.01 --save-dir rnn"
        )
    made, compile_pass = [], compiled._compile
    monkeypatch.setattr(compiled, "_compile", lambda *x: made.append(compile_pass(*x)) or made[-1])
    path = with_doubt(path, 3)

    (texts, scores), (plain_texts, plain_scores) = generate(path), generate(path, "--no-compile")
    assert len(made) == 2  # Otherwise both runs were plain torch.
    assert texts == plain_texts
    assert scores == pytest.approx(plain_scores, abs=1e-3)


def test_the_folder_is_refused_without_the_plugin_although_it_lies_beside_it():
    command = [sys.executable, "-m", "fairseq_delib", "translate", "doubt-model", "-i", "test.en"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stdout) == (1, "")
    assert finished.stderr.startswith("error: ") and "doubt_transformer" in finished.stderr
