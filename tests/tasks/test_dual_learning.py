"""Dual learning behind the stock commands, from the language models to a warm start."""

import json
import logging
import math
import re
import shutil
from collections import Counter

import jobs
import numpy as np
import pytest
import stock
import torch
import toy_text
import toys
from fairseq import checkpoint_utils, options, tasks
from fairseq.data import Dictionary
from torch.testing import assert_close

from fairseq_delib import InputError
from fairseq_delib.cli.main import main
from fairseq_delib.tasks import dual_language_model
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.tasks.dual_language_model import LanguageModel
from fairseq_delib.tasks.dual_text import MonolingualText

pytestmark = [
    # Both come from fairseq's own language models.
    pytest.mark.filterwarnings("ignore:Support for mismatched key_padding_mask"),
    pytest.mark.filterwarnings("ignore:overflow encountered:RuntimeWarning:fairseq"),
]

TRAINING = "--optimizer adam --lr 0.01 --max-tokens 60 --num-workers 0 --log-format json"
LANGUAGE_MODELS = {
    "en": "--arch lstm_lm --decoder-hidden-size 8 --decoder-out-embed-dim 8",
    "fr": "--arch transformer_lm --decoder-ffn-embed-dim 8 --decoder-attention-heads 2",
}
PAIR = "--task dual_learning --arch dual_pair --precision fp32"
PARENTS = "--forward-model forward.pt --backward-model backward.pt"
JUDGES = "--source-lm lm.en/checkpoint_last.pt --target-lm lm.fr/checkpoint_last.pt"
SUPERVISED = f"{PAIR} {JUDGES} --criterion dual_supervised"
MONOLINGUAL = (
    f"{PAIR} {JUDGES} --criterion dual_monolingual --train-output-max-len-b 2 "
    "--source-monolingual mono.en --target-monolingual mono.fr"
)


def train(folder, updates, flags, data="bin"):
    flags = f"--user-dir fairseq_delib {TRAINING} --max-update {updates} {flags}"
    stock.run("train", data, "--save-dir", folder, *flags.split())
    return f"{folder}/checkpoint_last.pt"


def set_up(flags):
    """What fairseq-train does before it trains, less the second that hydra takes."""
    args = options.parse_args_and_arch(options.get_training_parser(), ["bin", *flags.split()])
    task = tasks.setup_task(args)
    task.build_model(args)
    task.build_criterion(args)


def dictionary(language):
    return Dictionary.load(f"bin/dict.{language}.txt")


@pytest.fixture(scope="module", autouse=True)
def workspace(tmp_path_factory):
    """The working folder: binarised text, a language model of each side, and both directions."""
    folder = tmp_path_factory.mktemp("dual")
    toy_text.write(folder, "train", toy_text.pairs(100))
    toy_text.write(folder, "valid", toy_text.pairs(6, seed=1))
    toy_text.write(folder, "text", [("", ""), *toy_text.pairs(40, seed=2)])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        splits = "--trainpref train --validpref valid --testpref valid"
        stock.run("preprocess", *f"-s en -t fr {splits} --destdir bin".split())
        for language, arch in LANGUAGE_MODELS.items():
            splits = f"--trainpref text.{language} --validpref valid.{language}"
            flags = f"--only-source --srcdict bin/dict.{language}.txt {splits}"
            stock.run("preprocess", *flags.split(), "--destdir", f"mono.{language}")
            flags = "--task language_modeling --sample-break-mode eos --tokens-per-sample 7"
            flags += f" {arch} --decoder-layers 1 --decoder-embed-dim 8"
            train(f"lm.{language}", 2, flags, data=f"mono.{language}")
        for name, arch, languages in [
            ("forward", "rnnsearch", ("en", "fr")),
            ("backward", "onepass_transformer", ("fr", "en")),
            ("two_passes", "delib_rnnsearch", ("en", "fr")),
        ]:
            task = DeliberationTask(DeliberationConfig(), *map(dictionary, languages))
            toys.save(toys.model(arch, task, dropout=0.1), f"{name}.pt")
        yield folder


@pytest.fixture(scope="module")
def pair(workspace):
    return train("pair", 2, f"{SUPERVISED} {PARENTS}")


def export(checkpoint, direction, path):
    assert main(["export", checkpoint, "--direction", direction, "-o", str(path)]) == 0
    return path


@pytest.mark.parametrize("form", [SUPERVISED, MONOLINGUAL], ids=["supervised", "monolingual"])
def test_a_run_resumes_exactly_without_the_models_it_started_from(form, tmp_path):
    unbroken = train(tmp_path / "unbroken", 4, f"{form} {PARENTS}")
    train(tmp_path / "resumed", 2, f"{form} {PARENTS}")
    resumed = train(tmp_path / "resumed", 4, f"{form} --forward-model gone.pt")
    assert_close(torch.load(resumed)["model"], torch.load(unbroken)["model"], atol=0, rtol=0)


@pytest.mark.parametrize("form", [SUPERVISED, MONOLINGUAL], ids=["supervised", "monolingual"])
def test_two_workers_match_one_that_sums_two_batches(form, tmp_path):
    for direction, languages in (("forward", "en fr"), ("backward", "fr en")):
        task = DeliberationTask(DeliberationConfig(), *map(dictionary, languages.split()))
        form += f" --{direction}-model "
        form += toys.save(toys.model("rnnsearch", task, dropout=0), tmp_path / f"{direction}.pt")
    form += " --train-output-search beam" * ("dual_monolingual" in form)
    # Seven batches, so the last update has work for one worker only.
    flags = f"bin --user-dir fairseq_delib {form} --optimizer sgd --lr 0.1 --batch-size 16"
    flags = [*flags.split(), "--max-epoch=1", "--num-workers=0", "--cpu"]
    stock.run("train", *flags, "--update-freq", 2, "--save-dir", tmp_path)
    for launcher, backend in (("fairseq", "pytorch_ddp"), ("torchrun", "legacy_ddp")):
        folder = tmp_path / launcher
        run = jobs.two_workers(launcher, *flags, "--ddp-backend", backend, "--save-dir", folder)
        jobs.Job(folder, jobs.keeping_replicas(folder), run).succeed()
        jobs.assert_replicas_match(folder, tmp_path / "checkpoint_last.pt")


def test_a_changed_language_model_is_named_on_resuming(pair, tmp_path):
    state = torch.load("lm.en/checkpoint_last.pt")
    next(iter(state["model"].values())).add_(1)
    torch.save(state, tmp_path / "lm.pt")
    with pytest.raises(OSError, match="differs in the contents of --source-lm"):
        train("pair", 3, f"{SUPERVISED} --source-lm {tmp_path}/lm.pt")


def test_the_pair_loads_without_any_file_but_the_data(pair, tmp_path, monkeypatch):
    shutil.copytree("bin", tmp_path / "bin")
    shutil.copy(pair, tmp_path / "pair.pt")
    monkeypatch.chdir(tmp_path)
    (model,), _ = checkpoint_utils.load_model_ensemble(["pair.pt"])
    assert_close(model.state_dict(), torch.load("pair.pt")["model"])


def test_each_direction_starts_as_its_parent_and_learns(pair, tmp_path):
    unmoved = train(tmp_path, 1, f"{SUPERVISED} {PARENTS} --lr 1e-20")
    for direction in ("forward", "backward"):
        parent = torch.load(f"{direction}.pt")["model"]
        assert_close(torch.load(export(unmoved, direction, tmp_path / "out.pt"))["model"], parent)
        trained = torch.load(export(pair, direction, tmp_path / "out.pt"))["model"]
        assert [name for name in parent if parent[name].equal(trained[name])] == ["dictionaries"]


@pytest.mark.parametrize(
    ("direction", "languages", "child"),
    [
        ("forward", "-s en -t fr", "delib_rnnsearch"),
        ("backward", "-s fr -t en", "delib_transformer"),
    ],
)
def test_an_exported_direction_decodes_and_warm_starts(
    direction, languages, child, pair, tmp_path, capsys
):
    path = export(pair, direction, tmp_path / "exported.pt")
    flags = f"--user-dir fairseq_delib --task deliberation {languages} --num-workers 0"
    stock.run("generate", "bin", "--path", path, "--max-len-b", 6, *flags.split())
    assert len(re.findall(r"^H-", capsys.readouterr().out, re.MULTILINE)) == 6
    flags += f" --arch {child} --criterion deliberation_lower_bound --warm-start {path}"
    train(tmp_path, 1, flags)


def test_one_language_with_a_beam_logs_rewards_and_validates_on_pairs(tmp_path, caplog):
    flags = f"{PAIR} {PARENTS} --criterion dual_monolingual --train-output-search beam"
    flags += " --source-monolingual mono.en --target-lm lm.fr/checkpoint_last.pt --precision bf16"
    flags += ' --eval-bleu --eval-bleu-args {"max_len_b":6}'
    with caplog.at_level(logging.INFO):
        train(tmp_path, 2, flags)
    logged = {}
    for record in caplog.records:
        if record.name in ("train", "valid"):
            logged |= json.loads(record.message)
    assert float(logged["train_lm_reward"]) < 0 and float(logged["train_reconstruction_reward"]) < 0
    assert float(logged["train_output_len"]) <= 7  # the language model's --tokens-per-sample
    assert logged["valid_loss"] == logged["valid_nll_loss"]
    assert "valid_bleu" in logged and "valid_lm_reward" not in logged


@pytest.mark.parametrize("language", LANGUAGE_MODELS)
def test_a_language_model_scores_as_fairseq_validated_it(language, workspace, monkeypatch):
    monkeypatch.setattr(dual_language_model, "BLOCK_TOKENS", 24)
    words, path = dictionary(language), workspace / f"lm.{language}/checkpoint_last.pt"
    lines = (workspace / f"valid.{language}").read_text().splitlines()
    sentences = [words.encode_line(line, add_if_not_exist=False).long() for line in lines]
    model = LanguageModel.load(path, words)
    scores = model.score(toys.padded(sentences))
    bits = -scores.sum().item() / sum(map(len, sentences)) / math.log(2)
    assert bits == pytest.approx(torch.load(path)["extra_state"]["val_loss"], abs=1e-3)
    assert_close(scores, torch.cat([model.score(sentence[None]) for sentence in sentences]))
    assert not any(weight.requires_grad for weight in model.model.parameters())


def test_a_moved_language_model_needs_its_dictionary_beside_it(workspace, tmp_path, monkeypatch):
    words, path = dictionary("en"), tmp_path / "lm.pt"
    shutil.copy("lm.en/checkpoint_last.pt", path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no longer at mono.en/dict.txt: copy it to"):
        LanguageModel.load(path, words)
    shutil.copy(workspace / "mono.en/dict.txt", tmp_path)
    LanguageModel.load(path, words)


def test_every_sentence_that_fits_is_drawn_equally_often(workspace):
    words, rng = dictionary("en"), np.random.default_rng(0)
    text = MonolingualText(workspace / "mono.en", words, positions=4)
    batches = [text.draw(12, rng) for _ in range(2000)]
    counts = Counter(words.string(row[row != 1]) for batch in batches for row in batch)
    lines = (workspace / "text.en").read_text().splitlines()
    assert len(counts) == sum(1 <= len(line.split()) <= 3 for line in lines)
    assert max(counts.values()) < 1.4 * min(counts.values())
    assert np.mean([batch.ne(1).sum() for batch in batches]) == pytest.approx(12, rel=0.1)
    assert all(len(text.draw(0.5, rng)) == 1 for _ in range(200))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--forward-model=", "give --forward-model"),
        ("--backward-model gone.pt", "--backward-model gone.pt: there is no such file"),
        ("--backward-model forward.pt", "--backward-model forward.pt: .* another source dict"),
        ("--forward-model two_passes.pt", "delib_rnnsearch is not a one-pass model"),
        ("--target-lm lm.en/checkpoint_last.pt", "--target-lm .*mono.en/dict.txt .* is not the"),
        ("--source-lm forward.pt", "--source-lm forward.pt: it is not from"),
        ("--source-lm=", "needs --source-lm"),
        ("--source-monolingual mono.fr", "--source-monolingual mono.fr: .* is not the"),
        ("--source-monolingual bin", "it has no dict.txt"),
        ("--source-monolingual= --target-monolingual=", "takes --source-monolingual"),
        ("--train-outputs 1", "--train-outputs must be at least 2"),
        ("--lm-reward-weight 2", "--lm-reward-weight must be in"),
        ("--monolingual-ratio 0", "--monolingual-ratio must be above 0"),
    ],
)
def test_flags_and_files_that_cannot_work_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        set_up(f"{MONOLINGUAL} {PARENTS} {flags}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (f"{PAIR} {PARENTS}", "trains with --criterion dual_supervised or"),
        (f"{SUPERVISED} {PARENTS} --source-monolingual mono.en", "and no other, takes"),
        ("--task dual_learning --arch rnnsearch", "needs --arch dual_pair"),
        ("--task deliberation --arch dual_pair", "fairseq-delib export"),
        ("--arch rnnsearch --warm-start forward.pt --criterion dual_supervised", "needs --task"),
    ],
)
def test_the_task_the_architecture_and_the_criterion_go_together(flags, message):
    with pytest.raises(InputError, match=message):
        set_up(flags)


@pytest.mark.parametrize(
    ("checkpoint", "output", "message"),
    [
        ("gone.pt", "out.pt", "there is no such file"),
        ("train.en", "out.pt", "is not a checkpoint"),
        ("forward.pt", "out.pt", "is not from dual learning"),
        ("forward.pt", "forward.pt", "would overwrite"),
    ],
)
def test_export_refuses_in_one_line(checkpoint, output, message, capsys):
    assert main(["export", checkpoint, "--direction", "forward", "-o", output]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
