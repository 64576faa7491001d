"""Run a Markdown page's `sh` and `python` blocks as a reader would, at a tiny size.

Three things differ from the reader's shell:

- `shrunk` appends flags to the commands that train or search. The last value of a flag counts.
- fairseq's commands and ours run in this process, since each takes seconds to start. Bash runs the
  others. So a block holds only simple commands, joined by ` | ` and perhaps ending in ` > FILE`.
- Lines that begin with one of `INSTALLING` are left to tests/install and tests/examples.
"""

import logging
import re
import runpy
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from pathlib import Path

import pytest
import stock
import stock_text
import toys

ROOT = Path(__file__).parents[1]
INSTALLING = ("make ", "source .venv/", "python -m pip ", "uv pip ")
IN_PROCESS = ("fairseq-", "python -m ")
UPDATES, TEST_LINES = 4, 12


def shrunk(words):
    if "train" in words[:4]:
        end = words.index("--") if "--" in words else len(words)
        ours, stocks = words[:end], words[end + 1 :]
        return [*ours, "--workers", "1", "--", *stocks, "--max-update", str(UPDATES)]
    if words[0] == "fairseq-train":
        return [*words, "--max-update", str(UPDATES), "--max-tokens", "200", "--num-workers", "0"]
    if words[0] == "fairseq-generate":
        return [*words, "--max-len-b", "20", "--num-workers", "0"]
    if "pack" in words[:4]:
        return [*words, "--max-len-b", "20"]
    return words


def follow(page, folder):
    """Run every block of `page` in `folder`, and return what they printed."""
    text = (ROOT / page).read_text(encoding="utf-8")
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    assert blocks, f"{page} has nothing to run"
    printed, names = [], {}
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)  # as Python does for its user
        patch.setattr("fairseq_delib.training.run.run_stock", _run_stage)
        for language, code in blocks:
            if language == "python":
                printed.append(_captured(exec, compile(code, page, "exec"), names))
            else:
                printed += map(run_line, code.replace("\\\n", " ").splitlines())
    return "".join(printed)


def run_line(line):
    """What a pipeline prints. Any command in it that fails raises an error."""
    if not line.strip() or line.startswith(INSTALLING):
        return ""
    pipeline, _, file = line.partition(" > ")
    text = ""
    for command in pipeline.split(" | "):
        if command.strip().startswith(IN_PROCESS):
            words = _bash(f"printf '%s\\n' {command}").splitlines()
            text = _captured(_run_program, shrunk(words), given=text)
        else:
            text = _bash(command, given=text)
    return _bash(f"cat > {file}", given=text) if file else text


def _bash(command, given=""):
    return subprocess.check_output(["bash", "-euc", command], input=given, encoding="utf-8")


def _run_program(words):
    if words[0] not in ("fairseq-delib", "python"):
        with _logging_of_its_own():
            return stock.run(words[0].removeprefix("fairseq-"), *words[1:])
    module, *arguments = words[2:] if words[0] == "python" else ["fairseq_delib", *words[1:]]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as exit:
        patch.setattr(sys, "argv", [module, *arguments])
        runpy.run_module(module, run_name="__main__")
    assert not exit.value.code, f"{' '.join(words)} failed"


@contextmanager
def _logging_of_its_own():
    """For --log-file: pytest's handlers keep fairseq from setting a level, and it adds for good."""
    with pytest.MonkeyPatch.context() as patch, ExitStack() as restore:
        for name in ("fairseq_cli.train", "fairseq.logging.progress_bar"):
            logger = logging.getLogger(name)
            patch.setattr(logger, "handlers", [])
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.INFO)
        yield


def _run_stage(name, flags, log, on_report=None):
    stock.run(name, *flags)


def _captured(function, *arguments, given=""):
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8") as stdin,
        tempfile.TemporaryFile("w+", encoding="utf-8") as stdout,
        pytest.MonkeyPatch.context() as patch,
        redirect_stdout(stdout),
    ):
        stdin.write(given)
        stdin.seek(0)
        patch.setattr(sys, "stdin", stdin)
        function(*arguments)
        stdout.seek(0)
        return stdout.read()


def write_fairseq_files(folder):
    """What docs/from-fairseq.md assumes: a stock Transformer, its data, and the raw text."""
    raw = {"en": stock_text.ENGLISH, "fr": stock_text.FRENCH}
    raw = {language: stock_text.sentences(words, 100) for language, words in raw.items()}
    tokens = {x: stock_text.moses(raw[x], x, aggressive_dash_splits=True) for x in raw}
    codes = stock_text.learn_codes(tokens["en"] + tokens["fr"], folder / "codes")
    for language in raw:
        pieces = stock_text.apply_codes(tokens[language], codes)
        files = {"train": raw[language], "test": raw[language][:TEST_LINES]}
        files |= {"train.bpe": pieces, "test.bpe": pieces[:TEST_LINES]}
        for name, lines in files.items():
            (folder / f"{name}.{language}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    with chdir(folder):
        splits = "--trainpref train.bpe --validpref test.bpe --testpref test.bpe"
        run_line(f"fairseq-preprocess -s en -t fr {splits} --destdir data-bin")
        sizes = " ".join(toys.as_flags(toys.TRANSFORMER))
        run_line(f"fairseq-train data-bin --arch transformer {sizes} --optimizer adam --lr 0.01")
