"""fairseq-train, run again in the same folder."""

import logging
import shutil

import pytest
import stock
import torch
import toy_text
import toys
from fairseq.trainer import Trainer
from fairseq_cli import train

FLAGS = (
    """
    --user-dir fairseq_delib --task deliberation --arch rnnsearch --optimizer sgd --lr 0.1
    --batch-size 25 --required-batch-size-multiple 1 --num-workers 0 --no-epoch-checkpoints
""".split()
    + toys.as_flags(toys.RECURRENT)
)  # four updates an epoch
LAST, BEST = "checkpoint_last.pt", "checkpoint_best.pt"


def run(data, folder, *flags):
    """The number of updates in the folder's last checkpoint."""
    stock.run("train", data, *FLAGS, "--save-dir", folder, *flags)
    return torch.load(folder / LAST)["optimizer_history"][-1]["num_updates"]


@pytest.fixture(scope="module")
def first_run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    run(data, folder, "--max-update", 2)
    return folder


@pytest.fixture
def folder(first_run, tmp_path):
    return shutil.copytree(first_run, tmp_path / "run")


@pytest.fixture
def other_data(data, tmp_path):
    """`other_data(split)` has other sentences in that split, under the same dictionaries."""

    def make(split):
        copy = shutil.copytree(data, tmp_path / "bin")
        toy_text.write(tmp_path, "other", toy_text.pairs(100, seed=5))
        flags = f"--srcdict {data}/dict.en.txt --tgtdict {data}/dict.fr.txt --destdir {copy}"
        stock.run("preprocess", "-s=en", "-t=fr", f"--{split}pref={tmp_path}/other", *flags.split())
        return copy

    return make


@pytest.mark.parametrize("limit", ["--max-update=2", "--stop-time-hours=1e-9"])
def test_a_finished_run_stays_as_it_is(limit, data, folder, first_run):
    run(data, folder, limit)
    assert (folder / LAST).read_bytes() == (first_run / LAST).read_bytes()


def test_a_later_stop_resumes_on_moved_data_and_says_what_changed(data, folder, tmp_path, caplog):
    moved = shutil.copytree(data, tmp_path / "moved")
    with caplog.at_level(logging.WARNING):
        assert run(moved, folder, "--max-update", 3, "--dropout", 0.25, "--lr", 0.2) == 3
    for change in ("--max-update (was 2, is 3)", "--lr (was [0.1], is [0.2])", "is 0.25)"):
        assert change in caplog.text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--source-order reversed", r"--source-order \(was forward, is reversed\): repeat"),
        ("--decoder-hidden-size 9", r"--decoder-hidden-size \(was 7, is 9\)"),
        ("--arch rnnsearch_stacked", r"--arch \(was rnnsearch, is rnnsearch_stacked\)"),
        ("--best-checkpoint-metric ppl", r"--best-checkpoint-metric \(was loss, is ppl\)"),
    ],
)
def test_changed_settings_are_named(flags, message, data, folder, first_run):
    with pytest.raises(OSError, match=message):
        run(data, folder, "--max-update", 3, *flags.split())
    assert (folder / LAST).read_bytes() == (first_run / LAST).read_bytes()


@pytest.mark.parametrize(("split", "name"), [("train", "training"), ("valid", "validation")])
def test_changed_data_is_named_and_can_be_used_in_another_folder(split, name, other_data, folder):
    changed = other_data(split)
    with pytest.raises(OSError, match=f"differs in the {name} data: .*--finetune-from-model"):
        run(changed, folder, "--max-update", 3)
    assert run(changed, folder / "new", "--max-update=1", "--finetune-from-model", folder / LAST)


def test_other_sets_may_join_the_data(data, folder, tmp_path):
    more = shutil.copytree(data, tmp_path / "more")
    for path in data.glob("valid.*"):
        for start in ("extra.en-fr", "train.fr-en"):
            shutil.copy(path, more / path.name.replace("valid.en-fr", start))
    assert run(more, folder, "--max-update", 3, "--valid-subset", "valid,extra") == 3


@pytest.mark.parametrize(
    ("flags", "updates"),
    [
        ("--update-freq 3", 2 + 2),  # From the start of the update that holds the third batch.
        ("--skip-remainder-batch", 3),
        ("--skip-remainder-batch --update-freq 2", 2 + 1),  # An epoch is one update.
    ],
)
def test_a_resumed_epoch_ends_once(flags, updates, data, folder):
    assert run(data, folder, "--max-epoch", 1, *flags.split()) == updates
    assert torch.load(folder / LAST)["extra_state"]["train_iterator"]["epoch"] == 2


def test_fine_tuning_does_not_count_its_parents_hours(data, folder):
    parent = torch.load(folder / LAST)
    parent["extra_state"]["previous_training_time"] = 7200
    torch.save(parent, folder / LAST)
    flags = ["--finetune-from-model", folder / LAST, "--stop-time-hours=1", "--max-update=2"]
    assert run(data, folder / "new", *flags) == 2


def test_asynchronous_saves_are_refused(data, folder):
    with pytest.raises(OSError, match="--write-checkpoints-asynchronously .*take it out"):
        run(data, folder, "--write-checkpoints-asynchronously")


def test_without_the_last_checkpoint_a_run_goes_on_from_the_best(data, folder, caplog):
    (folder / LAST).unlink()
    with caplog.at_level(logging.INFO):
        assert run(data, folder, "--max-update", 3) == 3
    assert f"Loaded checkpoint {folder / BEST} (epoch 1 @ 2 updates)" in caplog.text


def test_patience_counts_across_a_resume(data, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "validate", lambda cfg, trainer, *_: [trainer.get_num_updates()])
    run(data, tmp_path, "--patience", 2, "--max-epoch", 2)
    for _ in range(2):  # The second time, it has finished.
        monkeypatch.setattr(train.should_stop_early, "__dict__", {})  # as in a new process
        assert run(data, tmp_path, "--patience", 2, "--max-epoch", 9) == 3 * 4


@pytest.mark.parametrize(
    ("flags", "timed"),
    [([], [3, 6]), (["--save-interval-minutes=3"], [2, 4, 6]), (["--save-interval-minutes=0"], [])],
)
def test_timed_saves_come_every_five_minutes_by_default(flags, timed, data, tmp_path, monkeypatch):
    saves, save = [], Trainer.save_checkpoint

    def note(trainer, path, extra):
        saves.extend([trainer.get_num_updates()] * extra.get("timed", False))
        save(trainer, path, extra)

    monkeypatch.setattr(Trainer, "save_checkpoint", note)
    monkeypatch.setattr(Trainer, "cumulative_training_time", lambda x: 100 * x.get_num_updates())
    run(data, tmp_path, "--max-update", 7, *flags)
    assert saves == timed
