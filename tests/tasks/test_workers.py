"""Data-parallel training on CPU workers. test_dual_learning.py has the dual criteria."""

import functools
import os
import shutil
import subprocess

import jobs
import pytest
import stock
import torch
import toys
from jobs import Job
from torch.testing import assert_close

# 100 pairs make seven batches, so the last update has work for one worker only.
FLAGS = """
    --user-dir fairseq_delib --task deliberation --cpu --precision fp32 --optimizer sgd --lr 0.5
    --batch-size 16 --max-epoch 1 --dropout 0 --num-workers 0
""".split()
LOWER_BOUND = "--criterion deliberation_lower_bound --train-draft-search beam"
CRITERIA = {
    "plain": ("rnnsearch", '--eval-bleu --eval-bleu-args {"max_len_b":4}'),
    "smoothed": (
        "onepass_transformer",
        "--criterion label_smoothed_cross_entropy --label-smoothing 0.1",
    ),
    "stable": ("delib_transformer", LOWER_BOUND),
    "paper": ("delib_rnnsearch", f"{LOWER_BOUND} --estimator paper"),
}


def flags_of(criterion, data):
    arch, extra = CRITERIA[criterion]
    return [data, *FLAGS, "--arch", arch, *toys.as_flags(toys.SIZES[arch]), *extra.split()]


@pytest.fixture(scope="module")
def alone(data, tmp_path_factory):
    """The checkpoint of one worker that sums `batches` batches for each update."""

    @functools.cache
    def trained(criterion, batches=2):
        folder = tmp_path_factory.mktemp("alone")
        flags = flags_of(criterion, data)
        stock.run("train", *flags, "--update-freq", batches, "--save-dir", folder)
        return folder / "checkpoint_last.pt"

    return trained


@pytest.mark.parametrize("backend", ["pytorch_ddp", "legacy_ddp"])
@pytest.mark.parametrize("launcher", ["fairseq", "torchrun"])
@pytest.mark.parametrize("criterion", CRITERIA)
def test_two_workers_match_one_that_sums_two_batches(
    criterion, launcher, backend, data, alone, tmp_path
):
    flags = [*flags_of(criterion, data), "--ddp-backend", backend, "--save-dir", tmp_path]
    flags += ["--save-interval-minutes", 1e-9]
    Job(
        tmp_path / "log", jobs.keeping_replicas(tmp_path), jobs.two_workers(launcher, *flags)
    ).succeed()
    jobs.assert_replicas_match(tmp_path, alone(criterion))
    one, two = map(torch.load, (alone(criterion), tmp_path / "checkpoint_last.pt"))
    assert two["optimizer_history"][-1]["num_updates"] == 4
    assert two["extra_state"]["val_loss"] == pytest.approx(one["extra_state"]["val_loss"], abs=2e-3)


def test_a_worker_that_runs_out_of_batches_within_an_update_counts_those_it_had(
    data, alone, tmp_path
):
    flags = [*flags_of("stable", data), "--update-freq", 2, "--save-dir", tmp_path]
    Job(
        tmp_path / "log", jobs.keeping_replicas(tmp_path), jobs.two_workers("fairseq", *flags)
    ).succeed()
    jobs.assert_replicas_match(tmp_path, alone("stable", 4))


def test_a_run_resumes_on_more_workers_from_the_same_place(data, alone, tmp_path):
    flags = [*flags_of("stable", data), "--save-dir", tmp_path]
    stock.run("train", *flags, "--update-freq", 2, "--max-update", 1)
    Job(tmp_path / "log", jobs.two_workers("fairseq", *flags)).succeed()
    one, two = map(torch.load, (alone("stable"), tmp_path / "checkpoint_last.pt"))
    assert_close(two["model"], one["model"], atol=1e-4, rtol=0)


@pytest.fixture
def hosts():
    """Two network namespaces, joined by a cable and to nothing else."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("network namespaces need root and iproute2")
    names = [f"delib-{os.getpid()}-{index}" for index in range(2)]

    def ip(words, check=True):
        return subprocess.run(["ip", *words.split()], check=check, capture_output=True, text=True)

    try:
        for name in names:
            if (refused := ip(f"netns add {name}", check=False)).returncode:
                pytest.skip(f"cannot make a network namespace: {refused.stderr.strip()}")
        ip(f"-n {names[0]} link add cable type veth peer name cable netns {names[1]}")
        for index, name in enumerate(names):
            ip(f"-n {name} address add 192.0.2.{index + 1}/24 dev cable")
            ip(f"-n {name} link set cable up")
            ip(f"-n {name} link set lo up")
        yield names
    finally:
        for name in names:
            ip(f"netns delete {name}", check=False)


def test_two_hosts_match_one_worker(hosts, data, alone, tmp_path):
    def start(index):
        launcher = f"--nnodes 2 --node-rank {index} --master-addr 192.0.2.1".split()
        run = jobs.torchrun(launcher, *flags_of("stable", data), "--save-dir", tmp_path)
        steps = jobs.on_host(hosts[index], "cable"), jobs.keeping_replicas(tmp_path), run
        return Job(tmp_path / f"host{index}", *steps)

    with start(0) as first, start(1) as second:
        first.succeed()
        second.succeed()
    jobs.assert_replicas_match(tmp_path, alone("stable"))


def test_workers_report_a_mistake_once(data, tmp_path):
    flags = [data, *FLAGS, "--arch=rnnsearch", "--decoder-layers=0", f"--save-dir={tmp_path}"]
    with Job(tmp_path / "log", jobs.two_workers("fairseq", *flags)) as job:
        status, errors = job.wait()
    assert status == 1 and "Traceback" not in errors
    assert errors.count("error: --decoder-layers must be at least 1") == 1
