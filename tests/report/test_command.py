import subprocess
import sys

import pytest
import toy_text

from fairseq_delib.cli.main import main

PAIRS = toy_text.pairs(3)


def test_a_summarizer_is_scored_by_rouge_and_no_path_is_shown(report, model_folder):
    folder = model_folder("delib_rnnsearch_summarization", summarizes=True)
    written = report(folder, PAIRS[:1])
    page = written.page.read_text(encoding="utf-8")
    assert "ROUGE-L F1" in page and "BLEU" not in page
    assert "too few sentences" in page
    assert str(folder.parent) not in page


def test_blank_lines_do_not_make_enough_sentences_to_judge(report, two_passes):
    written = report(two_passes, [*PAIRS, *[("", "")] * 40, *PAIRS])
    assert "too few sentences" in written.page.read_text(encoding="utf-8")


def test_a_mixed_ensemble_does_not_silently_lose_its_second_pass(
    two_passes, model_folder, tmp_path, capfd
):
    source, reference = toy_text.write(tmp_path, "test", PAIRS)
    files = ["--source", source, "--ref", reference, "-o", tmp_path / "report.html"]
    assert main(["report", *map(str, [two_passes, model_folder("rnnsearch"), *files])]) == 1
    assert "add --passes 1" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("flag", "text", "cause"),
    [
        ("--ref", "one line\n", "has 1 line"),
        ("--source", "", "has no text"),
        ("--phrases", "one\n\ntwo\n", "has 2"),
        ("--log", "some text\n", "no training statistics"),
    ],
)
def test_a_wrong_file_gives_an_error_and_no_page(
    report, two_passes, tmp_path, capfd, flag, text, cause
):
    (tmp_path / "wrong").write_text(text)
    written = report(two_passes, PAIRS, flag, tmp_path / "wrong")
    assert written.status == 1 and not written.page.exists()
    assert cause in capfd.readouterr().err


def test_the_page_never_replaces_an_input(report, two_passes, tmp_path):
    phrases = tmp_path / "phrases"
    phrases.write_text("a\nb\nc\n")
    assert report(two_passes, PAIRS, "--phrases", phrases, "-o", phrases).status == 1
    assert phrases.read_text() == "a\nb\nc\n"


def test_other_commands_do_not_wait_for_the_reports_libraries():
    code = "import sys, fairseq_delib.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "matplotlib", "jinja2"} & set(modules)
