"""Run fairseq-train in a process of its own, forked from one that has done the slow imports."""

import multiprocessing
import os
import shutil
import signal
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import stock
import torch
from torch.testing import assert_close

PATIENCE = 120  # seconds after which a job is taken to hang

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["fairseq_cli.train", "fairseq_delib.tasks", "torch._dynamo", "torch.distributed.run", "pytest"]
)
LOOPBACK = "--rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --local-addr 127.0.0.1".split()


class Job:
    """Calls each of `steps` in a new process group, with its output in `log` and its errors apart.

    The steps must be picklable, so they are functions of this module or of `functools.partial`.
    """

    def __init__(self, log, *steps):
        self.log, self.errors = Path(f"{log}.out"), Path(f"{log}.err")
        self.process = CONTEXT.Process(target=_run, args=(self.log, self.errors, steps))
        self.process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pid in self.members():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def wait(self):
        """The exit status, and what was written to standard error."""
        self.process.join(PATIENCE)
        return self.process.exitcode, self.errors.read_text()

    def succeed(self):
        with self:
            status, errors = self.wait()
        assert status == 0, errors

    def members(self):
        """Its live processes, found by the file that they all write to."""
        found = []
        for output in Path("/proc").glob("[0-9]*/fd/2"):
            with suppress(OSError):
                if output.readlink() == self.errors.resolve():
                    found.append(int(output.parts[2]))
        return found


def _run(log, errors, steps):
    os.setsid()
    for descriptor, path in enumerate((log, errors), start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
    torch.set_num_threads(1)
    try:
        for step in steps:
            step()
    except (Exception, KeyboardInterrupt) as error:  # As Python ends a program.
        sys.excepthook(type(error), error, error.__traceback__)
        sys.stderr.flush()
        os._exit(1)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the job hangs"
        time.sleep(0.02)


def train(*flags):
    return partial(stock.run, "train", *flags)


def torchrun(launcher_flags, *flags):
    """The real launcher, with forked workers that run this file as their script."""
    words = [*launcher_flags, "--start-method", "fork", "--run-path", __file__, *flags]
    return partial(_torchrun, list(map(str, words)))


def _torchrun(words):
    from torch.distributed.run import main

    main(words)


def two_workers(launcher, *flags):
    if launcher == "torchrun":
        return torchrun([*LOOPBACK, "--nproc-per-node", 2], *flags)
    return train(*flags, "--distributed-world-size", 2)


def keeping_replicas(folder):
    return partial(_keep_replicas, folder)


def _keep_replicas(folder):
    """Have every worker save its own weights after each epoch. fairseq saves only the first's."""
    from fairseq_cli import train

    train_epoch = train.train

    def train_and_keep(cfg, trainer, *args):
        result = train_epoch(cfg, trainer, *args)
        torch.save(trainer.get_model().state_dict(), folder / f"rank{trainer.data_parallel_rank}")
        return result

    train.train = train_and_keep


def assert_replicas_match(folder, checkpoint):
    """The two workers' weights are the same to the bit, and are those of `checkpoint`."""
    first, second = (torch.load(folder / f"rank{rank}") for rank in range(2))
    assert_close(first, second, atol=0, rtol=0)
    assert_close(first, torch.load(checkpoint)["model"], atol=1e-4, rtol=0)


def dying(update, delay, last):
    """SIGKILL comes `delay` seconds after that update starts, whatever is going on by then.

    The run waits for it before its `last` update, so that it cannot finish first.
    """
    return partial(_die_after, update, delay, last)


def _die_after(update, delay, last):
    import threading

    from fairseq.trainer import Trainer

    train_step, timer = Trainer.train_step, threading.Timer(delay, _die)

    def step(trainer, *args):
        if trainer.get_num_updates() >= update and timer.ident is None:
            timer.start()
        if trainer.get_num_updates() == last - 1:
            timer.join()
        return train_step(trainer, *args)

    Trainer.train_step = step


def dying_in_save(update):
    """SIGKILL comes when half of that update's checkpoint is on the disk."""
    return partial(_die_in_save, update)


def _die_in_save(update):
    save = torch.save

    def save_half(state, file):
        save(state, file)
        if state["optimizer_history"][-1]["num_updates"] >= update:
            file.truncate(file.tell() // 2)
            _die()

    torch.save = save_half


def dying_in_copy():
    """SIGKILL comes when half of a finished checkpoint has been copied to `checkpoint_last.pt`."""
    copy = shutil.copyfile

    def copy_half(source, destination):
        copy(source, destination)
        if "checkpoint_last" in destination:
            os.truncate(destination, os.path.getsize(destination) // 2)
            _die()
        return destination

    shutil.copyfile = copy_half


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def on_host(namespace, interface):
    """Continue in a network namespace, as if on another machine."""
    return partial(_enter, namespace, interface)


def _enter(namespace, interface):
    import ctypes

    with open(f"/run/netns/{namespace}") as file:
        assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0
    os.environ["GLOO_SOCKET_IFNAME"] = interface


def ignoring_interrupts():
    """As a shell script's background jobs do."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


if __name__ == "__main__":
    stock.run("train", *sys.argv[1:])
