"""Each page's own commands run, and leave what the page says. `pages.py` says how."""

import json
import shutil
from subprocess import CalledProcessError

import pages
import pytest
import toy_text
from pages import follow


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder, pairs = tmp_path_factory.mktemp("tutorial"), toy_text.pairs(300)
    toy_text.write(folder, "corpus", pairs[:200])
    toy_text.write(folder, "manuals", pairs[200:])
    return folder, follow("docs/tutorial.md", folder)


@pytest.fixture(scope="module")
def fairseq_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fairseq")
    pages.write_fairseq_files(folder)
    return folder


def lines(path):
    return path.read_text(encoding="utf-8").splitlines()


def test_the_tutorial_leads_from_two_files_to_a_comparison_and_a_report(tutorial):
    folder, printed = tutorial
    assert len(lines(folder / "test.en")) == len(lines(folder / "tuned.fr")) == 20
    assert not set(lines(folder / "test.en")) & set(lines(folder / "train.en"))
    assert {"draft", "output"} <= json.loads(printed.splitlines()[0]).keys()
    assert printed.count("its 95% interval") == 2
    assert "model on test.en" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_python_page_runs_on_the_tutorials_model(tutorial):
    assert "</s>" in follow("docs/python.md", tutorial[0])


def test_a_stock_checkpoint_leads_to_a_significance_test(fairseq_files, tmp_path):
    shutil.copytree(fairseq_files, tmp_path, dirs_exist_ok=True)
    assert "its 95% interval" in follow("docs/from-fairseq.md", tmp_path)
    assert "delib.log" in (tmp_path / "report.html").read_text(encoding="utf-8")

    in_order = sorted(
        (int(line.split("\t")[0][2:]), line.split("\t")[2])
        for line in lines(tmp_path / "delib.out")
        if line.startswith("D-")
    )
    assert list(enumerate(lines(tmp_path / "delib.fr"))) == in_order


def test_the_readme_runs(fairseq_files, tmp_path):
    shutil.copytree(fairseq_files, tmp_path, dirs_exist_ok=True)
    (tmp_path / "data-bin").rename(tmp_path / "bin")
    (tmp_path / "checkpoints/checkpoint_best.pt").rename(tmp_path / "checkpoint_best.pt")
    assert "E-0_0" in follow("README.md", tmp_path)


@pytest.mark.parametrize("line", ["false | cat", "fairseq-delib score --no-such-flag"])
def test_a_failing_command_fails_its_page(line):
    with pytest.raises((AssertionError, CalledProcessError)):
        pages.run_line(line)
