import subprocess
import sys

import pytest
import torch
from fairseq.distributed import utils
from omegaconf import OmegaConf
from torch.multiprocessing import ProcessRaisedException


def test_two_cpu_ranks_resume_and_train_with_the_default_backends(stock_run, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    loopback += ["--local-addr", "127.0.0.1"]
    train = ["-m", "fairseq_cli.train", stock_run.data, *stock_run.training_flags]
    resume = ["--restore-file", stock_run.checkpoint, "--max-epoch", "2", "--save-dir", tmp_path]
    # The stock Transformer's encoder holds parameters that it never uses.
    command = [*launch, *loopback, *train, *resume, "--find-unused-parameters"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-3000:]
    assert "pin_memory" not in done.stderr and "torch.cuda.amp" not in done.stderr
    assert [path.name for path in tmp_path.glob("checkpoint[0-9].pt")] == ["checkpoint2.pt"]
    cfg = torch.load(tmp_path / "checkpoint2.pt")["cfg"]["distributed_training"]
    assert (cfg["distributed_world_size"], cfg["ddp_backend"]) == (2, "pytorch_ddp")


@pytest.mark.parametrize(
    ("last_line", "reported"),
    [
        ("fairseq_delib.errors.InputError: no such size", OSError),
        ("KeyError: 'bug'", ProcessRaisedException),
    ],
)
def test_a_gpu_workers_refusal_is_passed_on_and_a_bug_is_not(last_line, reported, monkeypatch):
    def spawn(**_):
        raise ProcessRaisedException(f"Traceback (most recent call last):\n{last_line}\n", 0, 1)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.multiprocessing, "spawn", spawn)
    workers = {"distributed_world_size": 2, "distributed_port": -1, "distributed_init_method": "x"}
    cfg = OmegaConf.create({"common": {}, "distributed_training": workers})
    with pytest.raises(reported, match="^no such size$|KeyError"):
        utils.call_main(cfg, print)
