import json
import re
import resource
from types import SimpleNamespace

import pytest
import stock
import torch
import toy_text
import toys

import fairseq_delib
from fairseq_delib.training import commands, validation

PAIRS = toy_text.pairs(300)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file()}


def test_an_interrupted_run_continues_from_its_checkpoint(trained):
    assert "fairseq-preprocess" not in trained.messages
    assert trained.messages.count("$ fairseq-train") == 2
    log = (trained.folder / "work/one-pass.log").read_text()
    assert '"budget_spent": "1"' in log.partition("Loaded checkpoint")[2]


def test_each_pass_translates_text_that_it_has_not_seen(trained):
    sources, targets = zip(*trained.test, strict=True)
    results = fairseq_delib.load(trained.folder).deliberate(sources)
    for texts in ([result.draft for result in results], [result.output for result in results]):
        assert sum(text == target for text, target in zip(texts, targets, strict=True)) >= 18


def test_the_folder_records_its_format_and_no_path(trained):
    assert json.loads((trained.folder / "model.json").read_text())["format"] == 1
    for path in filter(lambda path: path.is_file(), trained.folder.iterdir()):
        assert str(trained.folder.parent).encode() not in path.read_bytes()


def test_a_finished_run_is_not_trained_again(trained, command):
    before = (trained.folder / "model.pt").read_bytes()
    result = command(*trained.arguments)
    assert result.status == 0 and "$ fairseq" not in result.err
    assert (trained.folder / "model.pt").read_bytes() == before


def test_a_changed_run_does_not_touch_the_model(trained, refusal, tmp_path):
    other, before = list(trained.arguments), contents(trained.folder)
    other[2:4] = toy_text.write(tmp_path, "other", toy_text.pairs(50, seed=9))
    assert "differs in the training text" in refusal(*other)
    assert "differs in --lr (it was not given)" in refusal(*trained.arguments, "--lr", "1")
    assert "differs in --preset (it was rnn-tiny)" in refusal(
        "train", "--preset", "rnn-small", *trained.arguments[1:]
    )
    assert "differs in --max-tokens (it was 200)" in refusal(*trained.arguments[:-2])
    assert contents(trained.folder) == before


@pytest.mark.parametrize(
    ("source", "target", "flags", "message"),
    [
        (None, "un\n", [], "cannot read .*en: No such file"),
        ("one\ntwo\n", "un\n", [], "en has 2 lines and .*fr has 1"),
        ("", "", [], "en has no text"),
        ("one\n\n", "\ndeux\n", [], "no line has text in both"),
        ("one\nOne!\n", "un\nUn !\n", [], "too few different pairs"),
        ("one\n", "un\n", ["--languages", "en", "fr"], "are for one TSV or TMX file"),
        ("one\ntwo\n", "un\ndeux\n", ["--valid", "a.tsv", "b.tsv"], "a.tsv holds both sides"),
        ("one\n", "un\n", ["--from", "nowhere"], "nowhere is not a folder"),
        ("one\n", "un\n", ["--passes", "3"], "--passes: invalid choice"),
        ("one\n", "un\n", ["--max-minutes", "nan"], "--max-minutes: nan is not"),
        ("one\n", "un\n", ["--preset", "huge"], "--preset: invalid choice"),
        ("one\n", "un\n", ["--encoding", "klingon"], "klingon is not a known encoding"),
        ("one\ntwo\n", "un\ndeux\n", ["--", "--lr-shrunk", "1"], "unrecognized .* --lr-shrunk"),
        ("one\ntwo\n", "un\ndeux\n", ["--", "--estimator", "x"], "--estimator: invalid choice"),
        ("one\ntwo\n", "un\ndeux\n", ["--", "--max-epoch", "2"], "--max-epoch cannot be set"),
        ("one\ntwo\n", "un\ndeux\n", ["--", "--dropout", "2"], r"--dropout must be in \[0, 1\)"),
    ],
)
def test_bad_input_is_refused_before_any_work(source, target, flags, message, refusal, tmp_path):
    for name, text in (("en", source), ("fr", target)):
        if text is not None:
            (tmp_path / name).write_text(text)
    files = tmp_path / "en", tmp_path / "fr"
    assert re.search(
        message, refusal("train", "--train", *files, "--out", tmp_path / "out", *flags)
    )
    assert not (tmp_path / "out").exists()


def test_a_choice_of_sides_is_never_ignored(refusal, tmp_path):
    table, out = tmp_path / "pairs.tsv", ["--out", tmp_path / "out"]
    table.write_text("one\tun\ntwo\tdeux\n")
    assert "no header" in refusal("train", "--train", table, "--languages", "fr", "en", *out)
    assert "for a TSV" in refusal("train", "--train", "a.tmx", "--columns", 2, 1, *out)
    files = toy_text.write(tmp_path, "a", PAIRS[:9])
    assert "as both the source" in refusal("train", "--train", files[0], files[0], *out)


def test_a_summarizer_trains_on_long_sources_and_is_chosen_by_rouge(train, tmp_path, caplog):
    pairs = [(" ".join([source] * 100), target) for source, target in toy_text.pairs(12)]
    flags = "--preset summarization --passes 1 -- --max-update 1 --optimizer sgd".split()
    files = toy_text.write(tmp_path, "long", pairs)
    messages = train("--train", *files, "--out", tmp_path / "model", *flags)
    assert "cut to their first 250 subwords" in messages
    assert "--best-checkpoint-metric rouge" in messages and "Validation ROUGE-L" in messages
    (summary,) = fairseq_delib.load(tmp_path / "model").translate([pairs[0][0]])
    assert len(summary.split()) <= 12 and "left out the last" in caplog.text


def test_fine_tuning_learns_new_text_and_scores_it_as_translate_does(
    trained, train, command, tmp_path
):
    """The validation text has all that `translate` treats in its own way."""
    pairs = [(s, t.replace("chien", "chat").replace("\u00a0!", ".")) for s, t in PAIRS]
    valid = pairs[:20] + [
        ("Dog sees https://example.org/a snow.", "Chien voit https://example.org/a снег."),
        ("Red Ω tea.", "Rouge Ω thé."),
        tuple(" ".join(side) for side in zip(*pairs[:70], strict=True)),
        ("", ""),
        ("Tea cat.", ""),
    ]
    (tmp_path / "new.tsv").write_text("fr\ten\n" + "".join(f"{t}\t{s}\n" for s, t in pairs[20:]))
    source, reference = toy_text.write(tmp_path, "valid", valid)
    out, before = tmp_path / "tuned", contents(trained.folder)
    arguments = ["--train", tmp_path / "new.tsv", "--languages", "en", "fr", "--out", out]
    arguments += ["--valid", source, reference, "--from", trained.folder, "--", "--lr", "0.003"]
    messages = train(*arguments, "--max-tokens", 300, "--max-update", 20)

    assert contents(trained.folder) == before and messages.count("$ fairseq-train") == 1
    for name in ("bpe.codes", "dict.src.txt", "dict.tgt.txt"):
        assert (out / name).read_bytes() == before[trained.folder / name]
    scores = []
    for folder in (out, trained.folder):
        (tmp_path / "hyp").write_text(command("translate", folder, "-i", source).out)
        result = command("score", "--ref", reference, "--hyp", tmp_path / "hyp", "--json")
        scores.append(json.loads(result.out)[0]["bleu"])
    tuned, untuned = scores
    assert untuned + 10 < tuned < 100
    assert f"BLEU on 25 pairs: {tuned:.2f}.\n" in messages


def test_a_later_stopping_point_resumes_and_keeps_edited_settings(train, tmp_path):
    out = tmp_path / "model"
    arguments = ["--train", *toy_text.write(tmp_path, "a", PAIRS[:30]), "--out", out, "--passes", 1]

    def updates(minutes, most):
        train(*arguments, "--max-minutes", minutes, "--", "--max-update", most)
        state = torch.load(out / "work/one-pass/checkpoint_last.pt")
        return state["optimizer_history"][-1]["num_updates"]

    assert updates(100, 2) == 2
    edited = (out / "model.json").read_text().replace('"beam": 5', '"beam": 7')
    (out / "model.json").write_text(edited)
    assert updates(200, 4) == 4 and updates(150, 3) == 4
    assert (out / "model.json").read_text() == edited
    assert json.loads((out / "work/run.json").read_text())["one-pass"]["hours"] > 3


def rescored(out, stage, **scores):
    """As if the stage's best checkpoint had these validation scores."""
    path = out / "work" / stage / "checkpoint_best.pt"
    state = torch.load(path)
    state["task_state"]["scores"] |= scores
    torch.save(state, path)


def test_a_second_pass_that_loses_is_dropped_unless_it_was_asked_for(train, tmp_path):
    out = tmp_path / "model"
    arguments = ["--train", *toy_text.write(tmp_path, "a", PAIRS[:30]), "--out", out]

    def outcome(*flags):
        return train(*arguments, *flags, "--", "--max-update", 1), fairseq_delib.load(out).passes

    outcome()
    rescored(out, "one-pass", bleu=20.0)
    rescored(out, "two-pass", bleu=19.99)
    messages, passes = outcome()
    assert passes == 1 and "19.99 with two passes, and 20.00" in messages and "lost" in messages
    parent = torch.load(out / "work/one-pass/checkpoint_best.pt")["model"]
    torch.testing.assert_close(torch.load(out / "model.pt")["model"], parent, atol=0, rtol=0)
    assert outcome("--passes", 2)[1] == 2
    rescored(out, "two-pass", bleu=20.0)
    assert outcome()[1] == 2


def test_a_packed_model_is_fine_tuned_and_given_a_second_pass(train, command, tmp_path):
    files = toy_text.write(tmp_path, "train", [(s, t[:-2]) for s, t in PAIRS[:40]])
    splits = [f"--{split}pref={tmp_path}/train" for split in ("train", "valid")]
    stock.run("preprocess", "-s", "en", "-t", "fr", *splits, "--destdir", tmp_path / "bin")
    flags = "--arch transformer --optimizer sgd --max-update 1 --max-tokens 99 --num-workers 0"
    sizes = toys.as_flags(toys.TRANSFORMER)
    stock.run("train", tmp_path / "bin", *flags.split(), *sizes, "--save-dir", tmp_path)
    packed, out = tmp_path / "packed", tmp_path / "tuned"
    flags = ["--data", tmp_path / "bin", "--out", packed, "--max-len-b", 5, "--tokenizer", "space"]
    assert command("pack", tmp_path / "checkpoint_last.pt", *flags).status == 0

    train("--train", *files, "--from", packed, "--out", out, "--passes", 2, "--", "--max-update", 1)
    (result,) = fairseq_delib.load(out).deliberate(["Cat dog."])
    assert result.draft is not None
    assert (out / "dict.tgt.txt").read_bytes() == (packed / "dict.tgt.txt").read_bytes()


def test_fine_tuning_refuses_what_would_harm_or_misuse_the_model(trained, refusal, tmp_path):
    arguments = ["train", "--train", *trained.arguments[2:4], "--from", trained.folder, "--out"]
    for out in (trained.folder, trained.folder / "inside"):
        assert "is never written to" in refusal(*arguments, out)
    assert "has two passes" in refusal(*arguments, tmp_path / "a", "--passes", 1)
    arguments[2:4] = toy_text.write(tmp_path, "greek", [("Cat", "Γάτα"), ("Dog", "Σκύλος")])
    assert "check the languages" in refusal(*arguments, tmp_path / "a")


def test_a_full_disk_leaves_no_part_of_a_file(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # Python would keep a truncated cache.
    files, limits = toy_text.write(tmp_path, "a", PAIRS), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        message = refusal("train", "--train", *files, "--out", tmp_path / "out")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "make room" in message
    assert [path.name for path in (tmp_path / "out/work/text").iterdir()] == ["bpe.codes"]


def test_files_that_are_not_ours_are_left_alone(refusal, tmp_path):
    (tmp_path / "work/text").mkdir(parents=True)
    files = toy_text.write(tmp_path / "work/text", "train", PAIRS[:9])
    assert "text exists" in refusal("train", "--train", *files, "--out", tmp_path)
    assert files[0].exists()


def test_a_short_run_validates_on_a_sample_and_a_long_one_on_everything():
    valid = [(f"{n}", "a target of some length " * 5) for n in range(5000)]
    sample = validation.affordable(valid, training_pieces=1e6)
    assert 500 < len(set(sample)) == len(sample) < 1000 and int(sample[-1][0]) > 4900
    assert validation.affordable(valid, training_pieces=1e8) == valid


@pytest.mark.parametrize(
    ("target", "tokeniser"),
    [("Le chat dort.", "13a"), ("猫在河边睡觉。", "zh"), ("ねこが川でねている。", "char")],
)
def test_bleu_counts_characters_where_there_are_no_spaces(target, tokeniser):
    assert validation.Measure.of([("The cat sleeps.", target)], False).tokeniser == tokeniser


def test_the_time_left_comes_from_the_pace_since_resuming(monkeypatch, capsys):
    times = iter([1000, 1060])
    monkeypatch.setattr(commands, "time", SimpleNamespace(monotonic=lambda: next(times)))
    progress = commands.Progress("one-pass", updates=10_000)
    for update, spent in (("320", "0.5"), ("500", "0.6")):
        progress({"num_updates": update, "budget_spent": spent, "nll_loss": "3.5"})
    assert capsys.readouterr().err.endswith("60% one-pass: update 500, loss 3.50, 04:00 left\n")
