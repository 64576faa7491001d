import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import stock
import toy_text

from fairseq_delib.cli.main import main
from fairseq_delib.training import run


def start(*arguments, **options):
    command = [sys.executable, "-m", "fairseq_delib", *map(str, arguments)]
    return subprocess.Popen(command, encoding="utf-8", **options)


@pytest.fixture(scope="session")
def start_command():
    return start


@pytest.fixture
def command(capfd):
    """Run `fairseq-delib` in this process."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def refusal(command):
    """The one line with which a command fails."""

    def run(*arguments):
        result = command(*arguments)
        assert result.status != 0 and not result.out and "Traceback" not in result.err
        (line,) = [line for line in result.err.splitlines() if line.startswith("error: ")]
        return line

    return run


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A model folder from a run that was interrupted after its first save, and run again."""
    root = tmp_path_factory.mktemp("trained")
    pairs = toy_text.pairs(620)
    files, folder = toy_text.write(root, "train", pairs[20:]), root / "model é"
    arguments = ["train", "--train", *files, "--out", folder, "--passes", "2", "--"]
    arguments += ["--max-update", "160", "--save-interval-updates", "40", "--max-tokens", "200"]

    with start(*arguments, stderr=subprocess.DEVNULL, start_new_session=True) as interrupted:
        while interrupted.poll() is None and not list(folder.glob("work/*/checkpoint_last.pt")):
            time.sleep(0.02)
        interrupted.send_signal(signal.SIGINT)  # to it alone, so that it has to stop the workers
    assert interrupted.returncode == 130
    assert not (folder / "model.json").exists()
    with start(*arguments, stderr=subprocess.PIPE) as resumed:
        messages = resumed.stderr.read()
    assert resumed.returncode == 0, messages
    return SimpleNamespace(folder=folder, arguments=arguments, messages=messages, test=pairs[:20])


@pytest.fixture
def train(command, monkeypatch):
    """The messages of a `train` that succeeds. fairseq's commands run in this process."""

    def succeed(*arguments):
        result = command("train", "--workers", 1, *arguments)
        assert result.status == 0, result.err
        return result.err

    monkeypatch.setattr(run, "run_stock", stock.in_place_of_a_process)
    return succeed
