import gzip
import sys

import corpora
import run as quickstart
import toy_text


def test_help_pages_pair_up_by_id(tmp_path):
    pages = {
        "en-US": """<h1 id="a">Open a <b>new</b> file</h1> <p id="b">Too short</p>
            <p id="c">Press <span class="switchinline">Ctrl</span> and go</p>
            <p id="d">Left in English</p> <p id="e">Open a new file!</p>
            <p id="f">Tom &amp; Ann<br>are here</p> <p id="g">Only on one side</p>""",
        "fr": """<p id="f">Tom &amp; Ann sont là</p> <h1 id="a">Ouvrir un fichier</h1>
            <p id="b">Court</p> <p id="c">Appuyez et allez</p>
            <p id="d">Left in English</p> <p id="e">Ouvrez !</p>""",
    }
    for language, page in pages.items():
        (tmp_path / language / "text").mkdir(parents=True)
        (tmp_path / language / "text" / "page.html").write_text(page, encoding="utf-8")
    assert corpora.aligned_help(tmp_path) == [
        ("Open a new file", "Ouvrir un fichier"),
        ("Tom & Ann are here", "Tom & Ann sont là"),
    ]


def test_without_apt_it_trains_on_multi30k_and_reports_on_each_pass(tmp_path, monkeypatch, capfd):
    pairs = toy_text.pairs(300)
    for language, lines in zip(("en", "fr"), zip(*pairs, strict=True), strict=True):
        text = "\n".join(lines) + "\n"
        (tmp_path / f"train.{language}.gz").write_bytes(gzip.compress(text.encode()))
    monkeypatch.setattr(corpora, "MULTI30K", tmp_path.as_uri())
    monkeypatch.setattr(quickstart.shutil, "which", lambda name: None)
    monkeypatch.setattr(quickstart, "TEST_PAIRS", 20)
    monkeypatch.setattr(quickstart, "VALID_PAIRS", 10)
    monkeypatch.setattr(sys, "argv", ["run.py", f"--out={tmp_path / 'run'}", "--max-minutes=0.1"])
    quickstart.main()

    printed = capfd.readouterr().out
    assert all(word in printed for word in ("source ", "draft ", "final ", "second pass"))
    assert len((tmp_path / "run/data/test.fr").read_text().splitlines()) == 20
    assert "run on test.en" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
