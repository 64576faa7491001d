"""Validation and fairseq-generate score against the real references."""

import json
import logging
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import sacrebleu
import stock
import toy_text
import toys
from tensorboardX.proto.event_pb2 import Event

from fairseq_delib.errors import InputError
from fairseq_delib.evaluation.rouge import Rouge
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.tasks.references import Targets

OURS = "--user-dir fairseq_delib --task deliberation --num-workers 0 --no-compile".split()
TRAINING = [
    *"--arch delib_rnnsearch --criterion deliberation_lower_bound --optimizer adam".split(),
    *toys.as_flags({"encoder_embed_dim": 16, "encoder_hidden_size": 16}),
    *"--lr 0.03 --batch-size 24 --train-draft-max-len-b 8 --max-update 12".split(),
]
SCORING = ["--eval-bleu", "--eval-rouge", "--eval-bleu-remove-bpe", "--eval-bleu-args"]
SCORING += ['{"beam": 3, "draft_beam": 1, "max_len_b": 8}']
DECODING = "--beam 3 --draft-beam 1 --max-len-b 8 --remove-bpe --gen-subset valid".split()


def with_subwords(pairs):
    return [(source, target.replace("chien", "ch@@ ien")) for source, target in pairs]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Two workers validate on three batches, so one has a dummy. Some references have <unk>."""
    root = tmp_path_factory.mktemp("scored")
    valid = [(s, t.replace("voit", "re@@ gar@@ de")) for s, t in toy_text.pairs(60, seed=1)]
    toy_text.write(root, "train", with_subwords(toy_text.pairs(200)))
    toy_text.write(root, "valid", with_subwords(valid))
    references = [target.replace("@@ ", "") for _, target in valid]
    (root / "real").write_text("\n".join(references), encoding="utf-8")
    logger = logging.getLogger("fairseq_cli.preprocess")
    logger.setLevel(logging.INFO)  # As in the command, which logs the names of its files.
    splits = [f"--{split}pref={root}/{split}" for split in ("train", "valid")]
    stock.run("preprocess", "-s", "en", "-t", "fr", *splits, "--destdir", root / "bin")
    logger.setLevel(logging.NOTSET)

    flags = [root / "bin", *OURS, *TRAINING, *SCORING, "--save-dir", root, "--log-format", "json"]
    flags += ["--best-checkpoint-metric", "rouge", "--maximize-best-checkpoint-metric"]
    flags += ["--tensorboard-logdir", root / "board", "--cpu", "--distributed-world-size", 2]
    command = [sys.executable, "-m", "fairseq_cli.train", *map(str, flags)]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert finished.returncode == 0, finished.stderr
    logged = [json.loads(x) for x in re.findall(r"\| valid \| (\{.*)", finished.stdout)]
    return SimpleNamespace(root=root, references=references, logged=logged)


@pytest.fixture
def generate(run, capsys):
    def decode(*flags, checkpoint="last"):
        capsys.readouterr()
        path = run.root / f"checkpoint_{checkpoint}.pt"
        stock.run("generate", run.root / "bin", *OURS, *DECODING, "--path", path, *flags)
        log = capsys.readouterr().out
        outputs = dict(re.findall(r"^D-(\d+)\t.*\t(.*)$", log, re.MULTILINE))
        return [outputs[str(index)] for index in range(len(outputs))], log.splitlines()[-1]

    return decode


def test_each_passes_scores_are_those_of_its_output(run, generate):
    for prefix, flags in (("", []), ("first_", ["--passes", 1, "--beam", 1])):
        outputs, _ = generate(*flags)
        bleu = sacrebleu.corpus_bleu(outputs, [run.references]).score
        rouge = Rouge().corpus_scores(outputs, [run.references])["rougeL.f1"]
        assert 0 < bleu < 90
        assert float(run.logged[-1][f"valid_{prefix}bleu"]) == round(bleu, 2)
        assert float(run.logged[-1][f"valid_{prefix}rouge"]) == round(rouge, 2)


def test_the_best_checkpoint_has_the_highest_score(run, generate):
    best = max(float(report["valid_rouge"]) for report in run.logged)
    assert f"ROUGE-L = {best:.2f}" in generate("--scoring", "rouge", checkpoint="best")[1]


def test_fairseq_validate_gives_the_same_scores_in_other_batches(run, caplog, monkeypatch):
    monkeypatch.setattr("fairseq_cli.validate.reset_logging", lambda: None)  # It would end caplog.
    flags = ["--path", run.root / "checkpoint_last.pt", "--batch-size", 64, "--log-format", "json"]
    with caplog.at_level(logging.INFO):
        stock.run("validate", run.root / "bin", *OURS, *flags)
    for key in ("valid_bleu", "valid_first_bleu", "valid_rouge"):
        assert f'"{key}": "{run.logged[-1][key]}"' in caplog.text


def test_tensorboard_has_both_passes(run):
    (path,) = (run.root / "board/valid").iterdir()
    records, values = path.read_bytes(), {}
    while records:  # A length and its checksum, then an event and its checksum.
        end = 12 + int.from_bytes(records[:8], "little")
        values |= {x.tag: x.simple_value for x in Event.FromString(records[12:end]).summary.value}
        records = records[end + 4 :]
    for key in ("bleu", "first_bleu", "rouge", "first_rouge"):
        assert values[key] == pytest.approx(float(run.logged[-1][f"valid_{key}"]))


def test_generate_needs_the_real_references_and_finds_or_takes_them(run, generate):
    outputs, found = generate("--scoring", "sacrebleu", "--batch-size", 16)
    assert found.endswith(str(sacrebleu.corpus_bleu(outputs, [run.references])))
    original = run.root / "valid.fr"
    text = original.read_bytes()
    try:
        original.write_bytes(text.replace(b"chat", b"rouge"))
        with pytest.raises(InputError, match="give the real references with --references"):
            generate("--scoring", "sacrebleu")
        assert generate("--scoring", "sacrebleu", "--references", run.root / "real")[1] == found
    finally:
        original.write_bytes(text)


def test_the_binarised_file_and_plain_text_with_a_blank_end_score_alike(run, generate, tmp_path):
    """Moses's rules take their languages from the data."""
    flags = "--scoring", "chrf", "--tokenizer", "moses"
    assert generate(*flags, "--references", run.root / "valid.fr")[1] == generate(*flags)[1]
    (tmp_path / "plain").write_text("\n".join([*run.references, "", ""]), encoding="utf-8")
    flags = "--scoring", "chrf"
    assert generate(*flags, "--references", tmp_path / "plain")[1] == generate(*flags)[1]


def test_text_with_a_relative_name_is_found_from_another_folder(run, tmp_path):
    shutil.copytree(run.root / "bin", tmp_path / "data/bin")
    shutil.copy(run.root / "valid.fr", tmp_path)
    (tmp_path / "data/bin/preprocess.log").write_text("validpref='valid', target_lang='fr'")
    task = DeliberationTask.setup_task(DeliberationConfig(data=str(tmp_path / "data/bin")))
    task.cfg.dataset_impl, task.cfg.required_seq_len_multiple = None, 1
    task.load_dataset("valid")
    targets = Targets("valid", task.dataset("valid"), lambda text: text.replace("@@ ", ""))
    assert targets.own(tmp_path / "data/bin") == [" ".join(x.split()) for x in run.references]
    with pytest.raises(InputError, match="add --remove-bpe"):
        replace(targets, as_text=str).given(str(run.root / "real"))


def test_references_that_would_mislead_are_refused(run, generate, tmp_path):
    for lines, scoring, message in [
        (run.references[1:], "rouge", "has 59 lines, and the valid set has 60"),
        (run.references[::-1], "rouge", "does not go with the valid set"),
        ([x.replace("a", "a@@ ") for x in run.references], "rouge", "has subword marks"),
        (run.references, "bleu", "needs --scoring sacrebleu"),
    ]:
        (tmp_path / "valid.txt").write_text("\n".join(lines), encoding="utf-8")
        with pytest.raises(InputError, match=message):
            generate("--scoring", scoring, "--references", tmp_path / "{split}.txt")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--eval-bleu --best-checkpoint-metric bleu", "the lowest bleu would be kept"),
        ("--eval-bleu --maximize-best-checkpoint-metric", "the highest loss would be kept"),
        ("--eval-bleu --best-checkpoint-metric rouge", "rouge needs --eval-rouge"),
    ],
)
def test_a_choice_of_the_worst_checkpoint_is_refused(run, flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        flags = [*OURS, *TRAINING, *flags.split(), "--save-dir", tmp_path]
        stock.run("train", run.root / "bin", *flags)
