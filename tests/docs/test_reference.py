"""The reference pages list exactly what the code has."""

import argparse
import dataclasses
import inspect
import re

import pytest
from pages import ROOT

import fairseq_delib
from fairseq_delib import results
from fairseq_delib.cli.main import COMMANDS
from fairseq_delib.hub import Translator

RESULTS = [each for each in vars(results).values() if dataclasses.is_dataclass(each)]


def tables(page):
    """The cells of each table row that begins with code, under each heading."""
    _, *parts = re.split(r"^#+ (.*)\n", (ROOT / page).read_text(encoding="utf-8"), flags=re.M)
    return {
        heading: [row.split(" | ") for row in re.findall(r"^\| (`.*) \|$", text, re.M)]
        for heading, text in zip(parts[::2], parts[1::2], strict=True)
    }


def in_code(text):
    return re.findall("`(.*?)`", text)


def flags_in(row):
    return [code.split()[0] for code in in_code(row[0])]


def as_called(function):
    """The signature without its types or `self`."""
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{function.__name__}{inspect.Signature(plain)}"


def test_every_command_has_a_section():
    assert list(tables("docs/commands.md")) == ["Commands", *COMMANDS]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_section_has_the_flags_choices_and_defaults_of_its_command(name):
    parser = argparse.ArgumentParser(add_help=False)
    COMMANDS[name].add_arguments(parser)
    actions = {flag: action for action in parser._actions for flag in action.option_strings}
    rows = {flag: row for row in tables("docs/commands.md")[name] for flag in flags_in(row)}
    assert set(rows) == set(actions)

    for flag, action in actions.items():
        _, default, *_ = rows[flag]
        if "As in [" in rows[flag][-1]:
            continue
        assert (default == "Required") == action.required, flag
        assert {str(x) for x in action.choices or ()} <= set(in_code(" ".join(rows[flag]))), flag
        if action.default not in (None, "-") and action.nargs != 0:
            assert default == f"`{action.default}`", flag


def test_the_python_page_has_every_public_signature():
    listed = {name: {row[0] for row in rows} for name, rows in tables("docs/python.md").items()}
    assert fairseq_delib.__all__ == ["InputError", "load"]
    assert listed["load"] == {f"`{as_called(fairseq_delib.load)}`"}
    assert listed["Translator"] == {
        f"`{as_called(member) if callable(member) else name}`"
        for name, member in vars(Translator).items()
        if not name.startswith("_")
    }
    for result in RESULTS:
        if result.__module__ == results.__name__:
            assert listed[result.__name__] == {f"`{x.name}`" for x in dataclasses.fields(result)}
