import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import fairseq_delib_hook
from fairseq_delib_hook import after_import


def python(code, *flags, cwd):
    done = subprocess.run(
        [sys.executable, *flags, "-c", code], cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def new_module(tmp_path, monkeypatch):
    (tmp_path / "watched_module.py").write_text("VALUE = 7\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield "watched_module"
    sys.modules.pop("watched_module", None)


def test_every_program_starts_with_the_hook_and_nothing_else_of_ours(tmp_path):
    done = python("import sys; print([m for m in sys.modules if 'fairseq' in m])", cwd=tmp_path)
    assert done.stdout == "['fairseq_delib_hook']\n"


def test_hook_imports_nothing():
    code = "import sys; old = {*sys.modules}; import fairseq_delib_hook; print({*sys.modules}-old)"
    done = python(code, "-S", cwd=Path(fairseq_delib_hook.__file__).parent)
    assert done.stdout == "{'fairseq_delib_hook'}\n"


def test_fairseq_imports_quietly_and_repaired_without_our_package(tmp_path):
    code = """
import dataclasses, sys, fairseq_delib_hook
process_class = dataclasses._process_class
fairseq_delib_hook.after_import(
    "fairseq", lambda module: print(hasattr(module.utils.import_user_module, "__wrapped__"))
)
import fairseq
print("fairseq_delib" in sys.modules, dataclasses._process_class is process_class)
"""
    done = python(code, cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("True\nFalse True\n", "")


def test_hydra_finds_its_plugins_without_find_module(tmp_path):
    code = """
from importlib.machinery import FileFinder
if hasattr(FileFinder, "find_module"):
    del FileFinder.find_module  # as on Python 3.12
from hydra.core.plugins import Plugins
print(*Plugins.instance().class_name_to_class)
"""
    assert "BasicLauncher" in python(code, cwd=tmp_path).stdout


def test_hydra_imports_without_typing_io(tmp_path):
    code = """
import sys, typing
sys.modules.pop("typing.io", None)  # as on Python 3.13
import hydra, antlr4
print(antlr4.Lexer.__name__)
"""
    assert python(code, cwd=tmp_path).stdout == "Lexer\n"


def test_pytest_starts_although_it_imports_hydra_through_its_own_finder(tmp_path):
    (tmp_path / "test_theirs.py").write_text("def test_theirs(): pass\n")
    assert "1 passed" in python("import pytest; pytest.main([])", cwd=tmp_path).stdout


def test_another_release_of_fairseq_is_left_alone(tmp_path):
    (tmp_path / "fairseq.py").write_text("__version__ = '1.0.0'\n")
    assert python("import fairseq; print(fairseq.__version__)", cwd=tmp_path).stdout == "1.0.0\n"


def test_a_spawned_worker_does_not_start_the_command_again(tmp_path):
    code = "import runpy; runpy.run_module('fairseq_cli.train', run_name='__mp_main__')"
    assert python(code, cwd=tmp_path).stdout == ""


def test_callback_waits_for_the_import_and_runs_once(new_module):
    seen = []
    after_import(new_module, lambda module: seen.append(module.VALUE))
    assert seen == []
    import_module(new_module)
    del sys.modules[new_module]
    import_module(new_module)
    assert seen == [7]


def test_callback_runs_at_once_for_an_imported_module():
    seen = []
    after_import("os", seen.append)
    assert seen == [os]


def test_watched_module_keeps_its_own_loader(new_module):
    after_import(new_module, lambda module: None)
    assert type(import_module(new_module).__loader__).__name__ == "SourceFileLoader"
