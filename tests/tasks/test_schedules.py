"""The papers' learning rates, as fairseq-train applies them across a resume."""

import pytest
import stock
import toys
from fairseq_cli import train

from fairseq_delib.tasks.deliberation import DeliberationTask

FLAGS = """
    --user-dir fairseq_delib --task deliberation --optimizer sgd --sentence-avg --clip-norm 5
    --batch-size 25 --required-batch-size-multiple 1 --num-workers 0 --no-epoch-checkpoints
""".split()  # four updates an epoch


@pytest.fixture
def run(data, tmp_path, monkeypatch):
    """Train some more, and return the rate of every update so far."""
    rates = []
    monkeypatch.setattr(
        DeliberationTask,
        "optimizer_step",
        lambda _, optimizer, **__: rates.append(optimizer.get_lr()),
    )

    def more(arch, *flags):
        sizes = toys.as_flags(toys.SIZES[arch])
        stock.run("train", data, *FLAGS, "--save-dir", tmp_path, "--arch", arch, *sizes, *flags)
        return rates

    return more


@pytest.mark.parametrize("stops", [[3, 4], [23]], ids=str)
def test_sutskevers_rate_halves_every_half_epoch_after_five_and_stops_at_seven_and_a_half(
    run, stops
):
    for stop in [*stops, 0, 0]:  # The last time, it has finished.
        rates = run(
            "sutskever_lstm", "--lr", 0.7, "--lr-scheduler", "halving", "--max-update", stop
        )
    halved = [0.35, 0.175, 0.0875, 0.04375, 0.021875]
    assert rates == pytest.approx([0.7] * 20 + [rate for rate in halved for _ in range(2)])


def test_xias_rate_halves_whenever_validation_does_not_improve(run, monkeypatch):
    losses = [5.0, 4.0, 4.5, 3.0, 3.5, 2.0]
    monkeypatch.setattr(
        train, "validate", lambda _, __, ___, epochs, ____: [losses[epochs.epoch - 1]]
    )
    schedule = ["--lr", 0.2, "--lr-scheduler", "reduce_lr_on_plateau", "--lr-shrink", 0.5]
    for stop in (["--max-update", 12], ["--max-epoch", 5], ["--max-epoch", 6]):
        rates = run("rnnsearch", *schedule, *stop)
    assert rates[::4] == pytest.approx([0.2, 0.2, 0.2, 0.1, 0.1, 0.05])
