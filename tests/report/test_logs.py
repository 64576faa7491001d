"""The logs here are written by fairseq's own progress bars."""

import logging

import pytest
from fairseq.logging import progress_bar

from fairseq_delib.report import plots
from fairseq_delib.report.logs import curve, folder_logs, read_log

COMMAND_LINE = "%(asctime)s | %(levelname)s | %(name)s | %(message)s"
LOG_FILE = "%(message)s"  # with --log-file


def write_log(path, events, log_format="json", line=COMMAND_LINE):
    """An event is the tag, the number of updates and the other statistics."""
    handler = logging.FileHandler(path)
    handler.setFormatter(logging.Formatter(line))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(progress_bar, "logger", logging.Logger("progress"))
        progress_bar.logger.addHandler(handler)
        for tag, updates, statistics in events:
            prefix = None if tag.startswith("train") else f"valid on '{tag}' subset"
            bar = progress_bar.progress_bar([0], log_format, 1, epoch=1, prefix=prefix)
            list(bar)
            write = bar.log if tag == "train_inner" else bar.print
            write({**statistics, "num_updates": updates}, tag=tag, step=updates)
    handler.close()
    return path


@pytest.mark.parametrize("line", [COMMAND_LINE, LOG_FILE])
@pytest.mark.parametrize("log_format", ["json", "simple"])
def test_each_format_gives_the_same_curves(tmp_path, log_format, line):
    events = [
        ("train_inner", 10, {"loss": 9.0, "nll_loss": 8.5, "train_wall": 3}),
        ("train_inner", 20, {"loss": 7.0, "nll_loss": 6.5}),
        ("dev", 20, {"loss": 6.0, "bleu": 12.5, "first_bleu": 11, "best_bleu": 13}),
        ("test", 20, {"loss": 1.0}),
        ("train", 20, {"loss": 8.0, "nll_loss": 7.5}),
    ]
    log = read_log(write_log(tmp_path / "log", events, log_format, line), "")
    assert curve(log.training, "nll_loss", "loss") == {10: 8.5, 20: 6.5}
    assert curve(log.validation, "nll_loss", "loss") == {20: 6.0}
    assert [plot.description for plot in plots.training(log)][1:] == [
        "BLEU by updates: validation ends at 12.5; validation, first pass ends at 11"
    ]


def test_a_resumed_run_replaces_the_updates_that_were_lost(tmp_path):
    lost = [("train_inner", 10), ("valid", 10), ("train_inner", 20), ("train_inner", 30)]
    events = [(*event, {"loss": 9}) for event in [*lost, ("valid", 30)]]
    (tmp_path / "work").mkdir()
    (tmp_path / "work/preprocess.log").write_bytes(b"no statistics \xff\x00")
    write_log(tmp_path / "work/one-pass.log", [*events, ("train_inner", 20, {"loss": 5})])
    (log,) = folder_logs([tmp_path])
    assert curve(log.training, "loss") == {10: 9, 20: 5}
    assert curve(log.validation, "loss") == {10: 9}
