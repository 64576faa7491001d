import gzip
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fairseq_delib
from fairseq_delib.text.tokeniser import detokenise

AWKWARD = ["", "Cat </s> <pad> dog@@ tea.", "Ünïcödé 😀", "   ", "Dog sees tea. " * 300, "?"]


@pytest.fixture(scope="module")
def translator(trained):
    return fairseq_delib.load(trained.folder)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained.folder, tmp_path / "moved", ignore=lambda *_: ["work"])


def test_a_moved_folder_gives_one_line_for_each_line(copy, translator, command, tmp_path):
    lines = ["Cat sees dog.", *AWKWARD, "Red tea."]
    (tmp_path / "in").write_text("\r\n".join(lines), encoding="utf-8-sig")
    result = command("translate", copy, "-i", tmp_path / "in")
    assert result.out.split("\n") == [*translator.translate(lines), ""]
    assert (result.status, result.err) == (0, "")


def test_awkward_lines_lose_nothing_and_gain_no_symbols(translator):
    blank, symbols, unseen, spaces, paragraph, _ = outputs = translator.translate(AWKWARD)
    assert blank == spaces == ""
    assert all(text in symbols for text in ("</s>", "<pad>", "@@"))
    assert "Ünïcödé" in unseen and "😀" in unseen
    assert paragraph == " ".join(translator.translate(["Dog sees tea."]) * 300)
    assert not any(symbol in "".join(outputs) for symbol in ("▁", "<unk>", "\ufdd0", "\ufde0"))


def test_jsonl_has_the_values_of_the_python_interface(trained, translator, command, tmp_path):
    (tmp_path / "in").write_text("Cat sees snow.\n")
    flags = ["-i", tmp_path / "in", "-o", tmp_path / "out.gz", "--format", "jsonl", "--beam", 3]
    assert command("translate", trained.folder, *flags).out == ""
    (expected,) = translator.deliberate(["Cat sees snow."], beam=3)
    row = json.loads(gzip.decompress((tmp_path / "out.gz").read_bytes()))
    assert row | {"nbest": ()} == vars(expected) and expected.score < 0

    flags = ["-i", tmp_path / "in", "--format", "jsonl", "--nbest", 3]
    (expected,) = translator.deliberate(["Cat sees snow."], nbest=3)
    row = json.loads(command("translate", trained.folder, *flags).out)
    assert row["nbest"] == [vars(candidate) for candidate in expected.nbest]


def test_an_nbest_list_has_different_texts_from_the_output_down(translator):
    paragraph = "Dog sees tea. Red cat. Snow sees summer. Cat sees red river."
    sentence, long, blank = translator.deliberate(["Dog sees tea.", paragraph, ""], nbest=4)
    for result in (sentence, long):
        assert vars(result.nbest[0]) == {"output": result.output, "score": result.score}
        assert 1 < len({each.output for each in result.nbest}) == len(result.nbest) <= 4
    (unaided,) = translator.deliberate(["Dog sees tea."], nbest=4, draft_weight=0)
    scores = [each.score for each in unaided.nbest]
    assert scores == sorted(scores, reverse=True)
    assert [each.output for each in blank.nbest] == [""]
    with pytest.raises(fairseq_delib.InputError, match="does not fit a beam of 2"):
        translator.deliberate(["Cat."], beam=2, nbest=3)


def test_a_lines_vector_is_the_same_in_any_company(translator):
    lines = ["Cat sees red dog.", "", "Tea.", "Dog sees tea. " * 30]
    vectors = translator.encode(lines)
    alone = np.concatenate([translator.encode([line]) for line in lines])
    assert vectors == pytest.approx(alone, abs=1e-5) and vectors.dtype == np.float32
    assert vectors.any(axis=1).tolist() == [True, False, True, True]
    assert vectors[3] == pytest.approx(translator.encode(["Dog sees tea."])[0], abs=1e-5)
    assert translator.encode([]).shape == (0, vectors.shape[1])


def test_attention_covers_the_words_of_the_translation(translator):
    lines = ["Cat sees red dog.", "", "Tea 😀."]
    (first,), blank, (last,) = translator.attend(lines)
    assert blank == [] and "😀" in "".join(last.source)
    assert detokenise(first.output[:-1]) == translator.translate(lines)[0]
    for each in (first, last):
        for weights, words in [(each.over_source, each.source), (each.over_draft, each.draft)]:
            assert weights.shape == (len(each.output), len(words))
            assert weights.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert translator.attend(lines, passes=1)[0][0].over_draft is None


def test_scoring_an_output_gives_its_search_score(trained, translator):
    results = translator.deliberate([source for source, _ in trained.test])
    scores = translator.score([each.source for each in results], [each.output for each in results])
    assert scores == pytest.approx([each.score for each in results], abs=1e-4)


def test_one_pass_gives_the_draft(translator):
    lines = ["Cat dog cat dog.", "Sees sees."]
    drafts = [result.draft for result in translator.deliberate(lines, draft_beam=3)]
    assert translator.translate(lines, passes=1, beam=3) == drafts


def test_threads_share_a_translator(trained, translator):
    lines = [source for source, _ in trained.test]
    with ThreadPoolExecutor(4) as pool:
        apart = list(pool.map(lambda line: translator.translate([line])[0], lines))
    assert apart == translator.translate(lines)


def test_a_pipe_is_answered_line_by_line(trained, translator, start_command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with start_command("translate", trained.folder, **pipes) as process:
        for line in ("Cat sees dog.", "", "Red tea."):
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline() == translator.translate([line])[0] + "\n"
        process.stdout.close()
        print("Nobody reads this.", file=process.stdin, flush=True)
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_decoding_leaves_only_its_own_cache_and_no_telemetry_identifier(
    trained, start_command, tmp_path
):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / ".cache"), "CI": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with start_command("translate", trained.folder, env=inherited | home, **pipes) as process:
        assert process.communicate("Cat.\n")[0].strip()
    assert {path.parent.name for path in tmp_path.rglob("*") if path.is_file()} == {"fairseq-delib"}


def test_mistaken_arguments_raise(translator):
    with pytest.raises(TypeError, match="list of lines"):
        translator.translate("Cat sees dog.")
    with pytest.raises(TypeError, match="beams"):
        translator.translate(["Cat."], beams=3)
    with pytest.raises(fairseq_delib.InputError, match="--passes 3"):
        translator.translate(["Cat."], passes=3)


def test_output_never_destroys_the_input_or_an_earlier_result(trained, refusal, tmp_path):
    (tmp_path / "in").write_text("Cat.\n")
    (tmp_path / "out").write_text("earlier\n")
    translate = ["translate", trained.folder, "-i", tmp_path / "in", "-o"]
    assert "overwrite the input" in refusal(*translate, tmp_path / "in")
    assert "overwrite the input" in refusal(*translate, trained.folder / "model.pt")
    assert "--passes 3" in refusal(*translate, tmp_path / "out", "--passes", 3)
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["Cat.\n", "earlier\n"]


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("model.json", lambda b: b.replace(b'"format": 1', b'"format": 9'), "has format 9"),
        ("model.json", lambda b: b[:20], "model.json is damaged"),
        ("model.json", lambda b: b.replace(b'"beam": 5', b'"beam": "5"'), "beam cannot be '5'"),
        ("bpe.codes", lambda b: b[:40], "bpe.codes is not the one"),
        ("model.pt", lambda b: b[:5000], "model.pt"),
        ("dict.tgt.txt", lambda b: b.replace(b"chat", b"chut"), "another target dictionary"),
    ],
)
def test_a_damaged_folder_is_named(name, edit, message, copy, refusal, tmp_path):
    (copy / name).write_bytes(edit((copy / name).read_bytes()))
    (tmp_path / "in").write_text("Cat.\n")
    assert message in refusal("translate", copy, "-i", tmp_path / "in")


def test_an_ensemble_needs_the_same_subwords(trained, translator, copy):
    lines = [source for source, _ in trained.test]
    assert fairseq_delib.load(trained.folder, copy).translate(lines) == translator.translate(lines)
    (copy / "bpe.codes").write_text("#version: 0.2\na b\n")
    with pytest.raises(fairseq_delib.InputError, match="their bpe.codes differ"):
        fairseq_delib.load(trained.folder, copy)
