"""fairseq-train under SIGKILL, Ctrl-C, a closed pipe, a full disk and NaN."""

import math
import os
import random
import signal
from functools import partial

import jobs
import pytest
import stock
import torch
import toys
from fairseq_cli import train
from jobs import Job
from torch.testing import assert_close

from fairseq_delib.tasks.deliberation import DeliberationTask

# Sampled drafts and dropout, so that every update depends on the random state. Five to an epoch.
FLAGS = (
    """
    --user-dir fairseq_delib --task deliberation --arch delib_transformer --cpu --dropout 0.1
    --criterion deliberation_lower_bound --optimizer adam --lr 0.01 --lr-scheduler inverse_sqrt
    --warmup-updates 4 --batch-size 20 --required-batch-size-multiple 1 --num-workers 0
""".split()
    + toys.as_flags(toys.TRANSFORMER)
)
ALWAYS_SAVING = ["--save-interval-minutes", 1e-9]
LAST, BEST = "checkpoint_last.pt", "checkpoint_best.pt"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("checkpoint*")}


def updates_in(checkpoint):
    return torch.load(checkpoint)["optimizer_history"][-1]["num_updates"]


def test_a_run_killed_at_random_moments_ends_as_an_unbroken_one(data, tmp_path, request):
    kills, rng = request.config.getoption("--kills"), random.Random(0)
    last = 4 * kills + 1
    flags = [data, *FLAGS, "--max-update", last]
    unbroken, broken = tmp_path / "unbroken", tmp_path / "broken"
    Job(tmp_path / "log", jobs.train(*flags, "--save-dir", unbroken)).succeed()

    again = jobs.train(*flags, *ALWAYS_SAVING, "--save-dir", broken)
    # Both writes are cut short: that of a timed save, and the copy that ends the first epoch.
    deaths = [jobs.dying_in_save(3), jobs.dying_in_copy]
    moments = sorted(rng.sample(range(4, last), kills - len(deaths)))
    deaths += [jobs.dying(update, rng.uniform(0, 0.1), last) for update in moments]
    for death, saved in zip(deaths, [2, 4, *moments], strict=True):
        with Job(tmp_path / "log", death, again) as job:
            status, errors = job.wait()
        assert status == -signal.SIGKILL, errors
        assert min(map(updates_in, broken.glob("*.pt"))) > 0  # Each file is whole.
        assert updates_in(broken / LAST) >= saved
    Job(tmp_path / "log", again).succeed()

    assert contents(broken).keys() == contents(unbroken).keys()
    for name in contents(unbroken):
        found, expected = torch.load(broken / name), torch.load(unbroken / name)
        assert_close(found["model"], expected["model"], atol=0, rtol=0)
        assert found["extra_state"]["best"] == expected["extra_state"]["best"]


@pytest.fixture
def endless(data, tmp_path):
    """`endless(launcher)` starts a job, and returns once it has saved."""

    def start(launcher, *steps, flags=()):
        flags = [data, *FLAGS, *ALWAYS_SAVING, "--save-dir", tmp_path, *flags]
        run = jobs.two_workers(launcher, *flags) if launcher else jobs.train(*flags)
        job = Job(tmp_path / "log", *steps, run)
        jobs.until(lambda: (tmp_path / LAST).exists() or not job.process.is_alive())
        return job

    return start


def test_a_killed_worker_ends_the_job_which_then_resumes(endless, data, tmp_path):
    with endless("fairseq") as job:
        os.kill(max(set(job.members()) - {job.process.pid}), signal.SIGKILL)
        message = "error: a worker was killed by SIGKILL: run the command again to resume\n"
        assert job.wait() == (1, message)
        assert not job.members()

    flags = [data, *FLAGS, "--max-update", updates_in(tmp_path / LAST) + 2]
    for folder in (tmp_path, tmp_path / "unbroken"):
        Job(tmp_path / "log", jobs.two_workers("fairseq", *flags, "--save-dir", folder)).succeed()
    resumed, unbroken = torch.load(tmp_path / LAST), torch.load(tmp_path / "unbroken" / LAST)
    assert_close(resumed["model"], unbroken["model"], atol=0, rtol=0)


@pytest.mark.parametrize("launcher", ["fairseq", "torchrun"])
def test_a_killed_launcher_leaves_no_workers(launcher, endless):
    with endless(launcher, jobs.ignoring_interrupts) as job:
        assert len(job.members()) >= 3
        job.process.kill()
        jobs.until(lambda: not job.members())


@pytest.mark.parametrize(
    ("launcher", "send"), [(None, os.killpg), ("fairseq", os.killpg), ("fairseq", os.kill)]
)
def test_ctrl_c_ends_quietly_with_whole_checkpoints(launcher, send, endless, tmp_path):
    with endless(launcher) as job:
        send(job.process.pid, signal.SIGINT)
        assert job.wait() == (1, "")
        jobs.until(lambda: not job.members())
    assert min(map(updates_in, tmp_path.glob("*.pt"))) > 0


def test_a_closed_pipe_ends_quietly(data, tmp_path):
    os.mkfifo(tmp_path / "log.out")
    with Job(tmp_path / "log", jobs.train(data, *FLAGS, "--save-dir", tmp_path)) as job:
        with job.log.open() as pipe:
            assert any("begin training" in line for line in pipe)
        assert job.wait() == (1, "")


def test_a_folder_holds_one_run_at_a_time(endless, data, tmp_path):
    second = partial(stock.run, "train", data, *FLAGS, "--save-dir", tmp_path, "--max-update", 1)
    with endless(None, flags=["--num-workers", 1]) as job:
        with pytest.raises(OSError, match="another run is training in .*another --save-dir"):
            second()
        job.process.kill()
        job.wait()
        second()  # The first run's data loader may still be alive.


@pytest.fixture
def further(data, tmp_path):
    """Continue a run of two updates with these flags, and check that its files stay as they are."""
    run = partial(stock.run, "train", data, *FLAGS, "--save-dir", tmp_path, "--max-update")
    run(2)
    before = contents(tmp_path)
    yield run
    assert contents(tmp_path) == before


def test_a_full_disk_is_named_and_costs_no_checkpoint(further, tmp_path):
    for saving in (["--disable-validation"], ALWAYS_SAVING):
        (tmp_path / f"{LAST}.tmp").symlink_to("/dev/full")
        with pytest.raises(OSError, match=f"No space left on device: '.*/{LAST}'$"):
            further(4, *saving)


def test_nan_stops_the_run_with_its_cause_and_costs_no_checkpoint(further, monkeypatch):
    def spoil(task, optimizer, model, update_num):
        model.encoder.embedding.weight.data[5:] = math.nan

    def refused(symptom, *flags):
        with pytest.raises(OSError, match=f"diverged after . updates.*: {symptom}.*lower --lr"):
            further(*flags)

    refused("the gradient's norm is nan", 5, "--lr", 1e30)
    refused("the weights are out of range", 5, "--lr", 1e30, *ALWAYS_SAVING)
    with monkeypatch.context() as patch:
        patch.setattr(DeliberationTask, "optimizer_step", spoil)
        refused(".* encoder.embedding.weight has reached nan", 5, *ALWAYS_SAVING)
        refused(".* encoder.embedding.weight has reached nan", 5, "--train-draft-search", "beam")
        refused("the model's scores are NaN", 3)
    monkeypatch.setattr(train, "get_valid_stats", lambda *_: {"loss": math.nan})
    refused("the validation loss is nan", 3)
