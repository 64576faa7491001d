"""Run fairseq's own commands without starting a process."""

import importlib
import sys

import pytest


def run(name, *arguments):
    """`run("score", "--ref", path)` does what `fairseq-score --ref path` does."""
    from fairseq.checkpoint_utils import save_checkpoint

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [f"fairseq-{name}", *map(str, arguments)])
        # fairseq keeps the best loss on a function, where the next run in this process finds it.
        patch.setattr(save_checkpoint, "__dict__", {})
        importlib.import_module(f"fairseq_cli.{name}").cli_main()


def in_place_of_a_process(name, flags, *_):
    """For `training.commands.run_stock`."""
    print(f"$ fairseq-{name}", *flags, file=sys.stderr)
    run(name, *flags)
