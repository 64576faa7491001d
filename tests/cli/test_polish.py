"""`--drafts`, on text whose last word only the draft can tell."""

import json
import random
import shutil
from types import SimpleNamespace

import pytest
import stock
import toy_text

import fairseq_delib
from fairseq_delib.cli.main import main
from fairseq_delib.text import slots
from fairseq_delib.text.dictionary import read_counts
from fairseq_delib.training import run
from fairseq_delib.training.prepare import prepare

ENDINGS = ["oui", "non", "merci"]


def examples(count):
    """Each draft has the target's ending, but calls the cat a dog."""
    rng = random.Random(0)
    for source, target in toy_text.pairs(count):
        target = f"{target[:-2]} {rng.choice(ENDINGS)}"
        yield source, target, target.replace("chat", "chien").replace("Chat", "Chien")


def write(folder, name, rows):
    drafts = folder / f"{name}.mt"
    drafts.write_text("".join(f"{row[2]}\n" for row in rows), encoding="utf-8")
    return *toy_text.write(folder, name, rows), drafts


@pytest.fixture(scope="module")
def polisher(tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("polisher"), list(examples(620))
    *files, drafts = write(root, "train", rows[20:])
    arguments = ["train", "--train", *files, "--drafts", drafts, "--out", root / "model"]
    flags = "--workers 1 -- --max-update 150 --max-tokens 200 --encoder-hidden-size 48".split()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(run, "run_stock", stock.in_place_of_a_process)
        assert main([*map(str, arguments), *flags]) == 0
    source, _, drafts = write(root, "test", rows[:20])
    return SimpleNamespace(folder=root / "model", rows=rows[:20], source=source, drafts=drafts)


def test_it_mends_the_draft_and_keeps_what_only_the_draft_knows(polisher, command):
    flags = ["-i", polisher.source, "--drafts", polisher.drafts, "--format", "jsonl"]
    rows = map(json.loads, command("translate", polisher.folder, *flags).out.splitlines())
    drafts, outputs = zip(*((row["draft"], row["output"]) for row in rows), strict=True)
    _, targets, given = zip(*polisher.rows, strict=True)
    assert drafts == given
    assert sum(map(str.__eq__, outputs, targets)) >= 18 > sum(map(str.__eq__, given, targets))


def test_fairseq_generate_reads_binarised_drafts(polisher, tmp_path):
    work = polisher.folder / "work"
    flags = "--user-dir fairseq_delib --task deliberation -s src -t tgt --gen-subset valid".split()
    flags += ["--path", polisher.folder / "model.pt", "--results-path", tmp_path]
    stock.run("generate", work / "bin", *flags, "--draft-lang", "draft", "--retain-iter-history")
    rows = [line.split("\t") for line in (tmp_path / "generate-valid.txt").read_text().split("\n")]
    printed = {row[0]: row[-1] for row in rows}
    for index, draft in enumerate((work / "text/valid.draft").read_text().splitlines()):
        assert printed[f"E-{index}_0"] == draft
    with pytest.raises(fairseq_delib.InputError, match="--draft-lang needs .*valid.src-mt.mt.bin"):
        stock.run("generate", work / "bin", *flags, "--draft-lang", "mt")


@pytest.mark.parametrize("name", ["generate", "validate"])
def test_fairseqs_commands_do_not_let_it_draft_for_itself(polisher, name):
    flags = "--user-dir fairseq_delib --task deliberation -s src -t tgt --max-tokens 500".split()
    flags += ["--gen-subset", "valid", "--path", polisher.folder / "model.pt"]
    with pytest.raises(fairseq_delib.InputError, match="needs binarised drafts"):
        stock.run(name, polisher.folder / "work/bin", *flags)


def test_its_training_does_not_resume_without_the_drafts(polisher, tmp_path):
    work = polisher.folder / "work"
    shutil.copy(work / "two-pass/checkpoint_last.pt", tmp_path)
    flags = "--user-dir fairseq_delib --task deliberation -s src -t tgt --max-tokens 200".split()
    flags += "--arch delib_rnnsearch --criterion deliberation_lower_bound --optimizer muon".split()
    flags += ["--warm-start", polisher.folder / "model.pt", "--save-dir", tmp_path]
    with pytest.raises(ValueError, match=r"--draft-lang \(was draft, is None\)"):
        stock.run("train", work / "bin", *flags, "--max-update", 151)


def test_a_line_that_cannot_be_polished_keeps_its_draft(polisher, caplog):
    lines = ["Cat dog. " * 200, "", "Red tea.", "Red tea. " * 200]
    drafts = ["Long", "Sans source", "thé " * 300, ""]
    *kept, from_nothing = fairseq_delib.load(polisher.folder).translate(lines, drafts=drafts)
    assert kept == [draft.strip() for draft in drafts[:3]] and from_nothing.count("Rouge") == 200
    assert caplog.text.count("its draft is kept") == 2


def test_drafts_that_polishing_makes_worse_are_kept(polisher, train, command, tmp_path):
    rows = list(examples(30))
    *files, drafts = write(tmp_path, "train", [(s, t, f"{t} !") for s, t, _ in rows])
    out = tmp_path / "model"
    messages = train("--train", *files, "--drafts", drafts, "--out", out, "--", "--max-update", 1)
    assert "Polishing lost" in messages
    result = command("translate", out, "-i", polisher.source, "--drafts", polisher.drafts)
    assert result.out == polisher.drafts.read_text() and "the drafts are kept" in result.err


def test_drafts_as_editors_save_them_give_the_same_text(polisher, command, tmp_path):
    saved = tmp_path / "saved.mt"
    saved.write_bytes(
        b"\xef\xbb\xbf" + polisher.drafts.read_bytes().replace(b"\n", b"\r\n") + b"\r\n"
    )
    arguments = ["translate", polisher.folder, "-i", polisher.source, "--drafts"]
    assert command(*arguments, saved).out == command(*arguments, polisher.drafts).out


def test_an_averaged_and_packed_polisher_still_needs_drafts(polisher, command, refusal, tmp_path):
    work, mean = polisher.folder / "work", tmp_path / "mean.pt"
    checkpoints = [work / f"two-pass/checkpoint_{name}.pt" for name in ("best", "last")]
    assert command("average", *checkpoints, "-o", mean).status == 0
    flags = ["--data", work / "bin", "--out", tmp_path / "packed", "--tokenizer", "space"]
    assert command("pack", mean, *flags, "--unchecked").status == 0
    assert "with --drafts" in refusal("translate", tmp_path / "packed", "-i", polisher.source)


def test_a_training_draft_is_cut_as_a_later_one_will_be(tmp_path):
    """No pair has the piece "chev", which is only a step towards longer ones."""
    draft = "chev 12345"
    rows = [("horse 12345", "chevaux chevre 12345", draft)] * 20
    prepare(rows, rows[:1], 100, tmp_path)
    known = read_counts(tmp_path / "dict.txt")
    for split in ("train", "valid"):
        pieces = (tmp_path / f"{split}.draft").read_text(encoding="utf-8").split()
        assert set(pieces) <= known.keys() and "1" not in "".join(pieces)


def test_a_name_is_hidden_in_a_draft_only_as_a_whole_word(monkeypatch):
    monkeypatch.setattr(slots, "PRACTICE_SHARE", 1)
    source, _, draft = slots.hide_in_pair(("Tom", "Tom", "Tomorrow Tom"), random.Random(0))
    assert draft == f"Tomorrow {source}" and source in slots.SLOTS


def test_translate_refuses_drafts_that_do_not_fit(polisher, refusal, tmp_path):
    arguments = ["translate", polisher.folder, "-i", polisher.source]
    (tmp_path / "short").write_text("Chat\n")
    assert "has 20 lines and" in refusal(*arguments, "--drafts", tmp_path / "short")
    assert "only in translate with --drafts" in refusal(*arguments)
    assert "needs a second pass" in refusal(*arguments, "--drafts", polisher.drafts, "--passes", 1)
    assert "only one of" in refusal(*arguments[:2], "--drafts", "-")


def test_train_refuses_drafts_that_do_not_fit(refusal, tmp_path):
    *files, drafts = write(tmp_path, "a", list(examples(30)))
    arguments = ["train", "--out", tmp_path / "out", "--train", *files, "--drafts"]
    (tmp_path / "short").write_text("Chat\n")
    shutil.copy(files[1], tmp_path / "copy")
    assert "has 30 lines and" in refusal(*arguments, tmp_path / "short")
    assert "has the same text as" in refusal(*arguments, tmp_path / "copy")
    assert "if --valid is given" in refusal(*arguments, drafts, "--valid", *files)
    assert "drop --passes 1" in refusal(*arguments, drafts, "--passes", 1)
    assert "a file for each side" in refusal(*arguments[:4], "pairs.tsv", "--drafts", drafts)
    assert not (tmp_path / "out").exists()
