import runpy

import from_bin
import pages
import pytest
import sacrebleu
import stock
import torch
import toy_text
from rivals import System
from table import table

from fairseq_delib import InputError
from fairseq_delib.evaluation.sacre import Bleu
from fairseq_delib.training import run

MAIN = runpy.run_path(str(pages.ROOT / "examples/did_it_help/__main__.py"))["main"]


@pytest.fixture
def compare(monkeypatch, capfd):
    for module in (run, from_bin):
        monkeypatch.setattr(module, "run_stock", stock.in_place_of_a_process)

    def printed(*arguments):
        MAIN(["--workers", "1", *map(str, arguments)])
        return capfd.readouterr()

    return printed


def test_from_text_every_rival_is_trained_once(compare, tmp_path):
    files, out = toy_text.write(tmp_path, "a", toy_text.pairs(60)), tmp_path / "out"
    arguments = ["--train", *files, "--out", out, "--", "--max-update", 2]
    first = compare(*arguments, "--encoder-hidden-size", 8)
    page = (out / "results.md").read_text()
    assert first.out.endswith(page) and page.count("\n| ") == 8

    names = ["two-pass", "control", "partner", "empty"]
    saved = {name: torch.load(out / f"work/{name}-1/checkpoint_last.pt") for name in names}
    seconds = saved["two-pass"]["extra_state"]["previous_training_time"]
    for name in ("control", "partner"):
        limit = saved[name]["cfg"]["optimization"]["stop_time_hours"]
        assert 3600 * limit == pytest.approx(seconds, abs=0.01)
        assert "decoders.1.readout.weight" not in saved[name]["model"]
    assert saved["empty"]["cfg"]["task"]["draft_lang"] == "draft"
    assert not (out / "work/text/train.draft").read_text().strip()

    again = compare(*arguments, "--encoder-hidden-size", 8)
    assert again.out == page and "$ fairseq" not in again.err
    with pytest.raises(InputError, match="differs in the flags after --"):
        compare(*arguments)
    with pytest.raises(InputError, match="differs in the device, workers or threads"):
        compare("--workers", 2, *arguments, "--encoder-hidden-size", 8)


def test_from_a_stock_checkpoint_its_files_are_only_read(compare, tmp_path):
    pages.write_fairseq_files(tmp_path)
    data, out = tmp_path / "data-bin", tmp_path / "out"
    before = {path: path.read_bytes() for path in data.iterdir()}
    flags = ["--parent", tmp_path / "checkpoints/checkpoint_best.pt", "--languages", "en", "fr"]
    flags += ["--metric", "rouge", "--skip", "ensemble", "--out", out, "--", "--max-update", 1]
    assert "ROUGE-L F1" in compare("--data", data, *flags).out
    assert {path: path.read_bytes() for path in data.iterdir()} == before
    references = (out / "work/text/test.reference").read_text().splitlines()
    for path in out.glob("*-1.txt"):
        assert len(path.read_text().splitlines()) == len(references) and "@@" not in references[0]
    assert len(list(out.glob("*-1.txt"))) == 7


def test_the_table_pools_the_seeds_and_compares_with_the_control():
    references = [f"{target} {source}" for source, target in toy_text.pairs(200)]

    def spoiled(count):
        return ["no"] * count + references[count:]

    errors = [{"control": 100, "parent": 100, "two-pass": x, "drafts": 80} for x in (20, 60)]
    trials = [
        {name: System(name, spoiled(x), 90, 2) for name, x in each.items()} for each in errors
    ]
    page = table(trials, references, Bleu())
    pooled, control, one, other = (
        sacrebleu.corpus_bleu(lines, [references * (len(lines) // 200)]).score
        for lines in (spoiled(20) + spoiled(60), spoiled(100), spoiled(20), spoiled(60))
    )
    assert f"| two-pass | {pooled:.2f} | {one:.2f}, {other:.2f} | {pooled - control:+.2f} |" in page
    assert "| 30% | 1.5 | 2.0 |" in page and "pass helped" in page and "changed 20%" in page
    assert "harmed the control" not in page
    trials[0]["parent"] = trials[0]["two-pass"]
    assert "harmed the control" in table(trials, references, Bleu())
