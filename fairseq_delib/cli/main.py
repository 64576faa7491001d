"""Parse the command line, run a subcommand, and report what went wrong in one line."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from fairseq_delib.cli import average, export, pack, report, rescore, score, train, translate
from fairseq_delib.errors import InputError

COMMANDS = {
    "train": train,
    "translate": translate,
    "score": score,
    "report": report,
    "rescore": rescore,
    "pack": pack,
    "average": average,
    "export": export,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="fairseq-delib", description="Deliberation networks, from text files.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        summary = command.__doc__
        command.add_arguments(subparsers.add_parser(name, help=summary, description=summary))

    arguments = list(sys.argv[1:] if arguments is None else arguments)
    end = arguments.index("--") if arguments[:1] == ["train"] and "--" in arguments else None
    args = parser.parse_args(arguments[:end])
    args.fairseq_flags = [] if end is None else arguments[end + 1 :]
    try:
        COMMANDS[args.command].run(args)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes on exit.
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0
