"""The plugin behind fairseq-train, fairseq-generate and fairseq-interactive."""

import functools
import json
import logging
import re

import pytest
import stock
import torch
import toys
from torch.testing import assert_close

from fairseq_delib import InputError
from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.models.stock_transformer import renamed

PLUGIN = ["--user-dir", "fairseq_delib", "--task", "deliberation"]
TRAINING = [
    "--optimizer=adam",
    "--lr=0.01",
    "--max-tokens=100",
    "--num-workers=0",
    "--log-format=json",
]
LOWER_BOUND = ["--criterion", "deliberation_lower_bound"]


def train(data, folder, arch, updates, *flags):
    flags = ["--arch", arch, "--save-dir", folder, "--max-update", updates, *flags]
    stock.run("train", data, *PLUGIN, *TRAINING, "--precision", "fp32", *flags)
    return folder / "checkpoint_last.pt"


@pytest.fixture(scope="module")
def checkpoint(data, tmp_path_factory):
    @functools.cache
    def trained(arch):
        flags = toys.as_flags(toys.SIZES[arch])
        if arch in toys.TWO_PASS:
            flags = [*LOWER_BOUND, "--warm-start", trained(toys.parent_of(arch))]
        return train(data, tmp_path_factory.mktemp(arch), arch, 8, *flags)

    return trained


@pytest.fixture
def generate(data, capsys):
    def run(path, *flags, command="generate", plugin=PLUGIN):
        capsys.readouterr()
        stock.run(
            command, data, *plugin, "--path", path, "--max-len-b", 6, "--num-workers", 0, *flags
        )
        lines = re.findall(r"^([HE])-(\S+)\t(.*)$", capsys.readouterr().out, re.MULTILINE)
        return sorted((kind, key, *rest.split("\t")) for kind, key, rest in lines)

    return run


@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
def test_a_resumed_run_ends_where_an_unbroken_one_does_and_decodes(arch, data, generate, tmp_path):
    flags = [*toys.as_flags(toys.SIZES[arch]), "--dropout", 0.1]
    flags += LOWER_BOUND if arch in toys.TWO_PASS else []
    unbroken = train(data, tmp_path / "unbroken", arch, 4, *flags)
    train(data, tmp_path / "resumed", arch, 2, *flags)
    resumed = train(data, tmp_path / "resumed", arch, 4, *flags)
    assert_close(torch.load(resumed)["model"], torch.load(unbroken)["model"], atol=0, rtol=0)
    assert len(generate(resumed, "--nbest", 3)) == 6 * 3


def test_cached_data_trains_as_any_other(data, checkpoint, tmp_path):
    texts = [f"--{split}pref={data.parent / split}" for split in ("train", "valid")]
    stock.run(
        "preprocess", "-s=en", "-t=fr", *texts, "--dataset-impl=cached", "--destdir", tmp_path
    )
    cached = train(tmp_path, tmp_path, "rnnsearch", 8, *toys.as_flags(toys.RECURRENT))
    assert_close(torch.load(cached)["model"], torch.load(checkpoint("rnnsearch"))["model"])


@pytest.mark.parametrize("arch", ["delib_rnnsearch", "delib_transformer"])
def test_history_shows_the_first_pass_then_the_second(arch, checkpoint, generate):
    lines = generate(checkpoint(arch), "--draft-beam", 3, "--retain-iter-history")
    first = generate(checkpoint(arch), "--passes", 1, "--beam", 3)
    drafts, finals = ([x[-1] for x in lines if x[1].endswith(step)] for step in ("_0", "_1"))
    assert drafts == [line[-1] for line in first] and len(drafts) == 6
    assert finals == [line[-1] for line in lines if line[0] == "H"]


def test_interactive_agrees_with_generate(data, checkpoint, generate):
    path = checkpoint("delib_transformer")
    typed = generate(path, "--input", data.parent / "valid.en", command="interactive")
    assert [line[-1] for line in typed] == [line[-1] for line in generate(path)]


def test_score_reference_scores_the_references(data, checkpoint, generate):
    lines = generate(checkpoint("delib_rnnsearch"), "--score-reference")
    references = (data.parent / "valid.fr").read_text().splitlines()
    assert [len(line[-1].split()) for line in lines] == [len(text.split()) for text in references]


@pytest.mark.parametrize("arch", ["rnnsearch", "delib_rnnsearch"])
def test_an_exported_checkpoint_validates_as_the_original_does(
    arch, data, checkpoint, caplog, tmp_path
):
    Checkpoint.read(checkpoint(arch)).write(tmp_path / "exported.pt")
    flags = [*PLUGIN[:2], "--max-tokens=100", "--num-workers=0", "--log-format=json"]
    with caplog.at_level(logging.INFO), pytest.MonkeyPatch.context() as patch:
        patch.setattr("fairseq_cli.validate.reset_logging", lambda: None)
        for path in (checkpoint(arch), tmp_path / "exported.pt"):
            stock.run("validate", data, *flags, "--path", path)
    *_, original, exported = [json.loads(x.message) for x in caplog.records if x.name == "valid"]
    assert original["valid_loss"] == exported["valid_loss"]


def test_two_passes_never_silently_become_one(checkpoint, generate):
    with pytest.raises(InputError, match="add --task deliberation"):
        generate(checkpoint("delib_rnnsearch"), plugin=PLUGIN[:2])


def test_one_pass_decodes_under_the_stock_task_too(checkpoint, generate):
    path = checkpoint("onepass_transformer")
    assert [x[-1] for x in generate(path, plugin=PLUGIN[:2])] == [x[-1] for x in generate(path)]


@pytest.mark.parametrize(
    "options", ["", "--estimator paper --train-draft-search beam --sentence-avg"]
)
def test_validation_logs_both_passes_and_bleu(options, data, checkpoint, caplog, tmp_path):
    flags = [*LOWER_BOUND, "--warm-start", checkpoint("rnnsearch"), *options.split()]
    flags += ["--eval-bleu", "--eval-bleu-args", '{"beam": 2, "draft_beam": 1, "max_len_b": 6}']
    with caplog.at_level(logging.INFO):
        train(data, tmp_path, "delib_rnnsearch", 2, *flags)
    (logged,) = [json.loads(record.message) for record in caplog.records if record.name == "valid"]
    for key in ("loss", "nll_loss", "first_nll_loss", "draft_len", "reward_std", "bleu"):
        assert float(logged[f"valid_{key}"]) >= 0


@pytest.mark.parametrize(
    "criterion", ["cross_entropy", "label_smoothed_cross_entropy --label-smoothing 0.1"]
)
def test_updates_are_those_of_stock_fairseq(criterion, data, tmp_path):
    """The same weights through the stock model, criterion and Adam, and through ours."""
    flags = [*TRAINING, "--dropout", 0, "--adam-eps", 0.001, "--criterion", *criterion.split()]
    stock_flags = [*flags, "--arch", "transformer", *toys.as_flags(toys.TRANSFORMER)]
    start, end = tmp_path / "start/checkpoint_last.pt", tmp_path / "end/checkpoint_last.pt"
    stock.run("train", data, *stock_flags, "--max-update", 1, "--save-dir", start.parent)
    resume = ["--finetune-from-model", start, "--max-update", 5, "--save-dir", end.parent]
    stock.run("train", data, *stock_flags, *resume)
    ours = train(data, tmp_path / "ours", "onepass_transformer", 5, *flags, "--warm-start", start)

    expected, found = renamed(torch.load(end)["model"]), torch.load(ours)["model"]
    del found["dictionaries"]
    assert_close(found, {name: expected[name] for name in found}, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("arch", "flags", "message"),
    [
        ("delib_rnnsearch", [], "trains with --criterion deliberation_lower_bound"),
        ("rnnsearch", LOWER_BOUND, "needs a two-pass --arch"),
        ("rnnsearch", ["--decoder-layers", 0], "--decoder-layers must be at least 1"),
        ("rnnsearch", ["--share-all-embeddings"], "--joined-dictionary"),
        (
            "onepass_transformer",
            ["--encoder-embed-dim", 9],
            "a multiple of --encoder-attention-heads",
        ),
        ("delib_rnnsearch", [*LOWER_BOUND, "--train-drafts", 0], "must be at least 1"),
    ],
)
def test_settings_that_cannot_work_are_refused(arch, flags, message, data, tmp_path):
    with pytest.raises(InputError, match=message):
        train(data, tmp_path, arch, 1, *toys.as_flags(toys.SIZES[arch]), *flags)
