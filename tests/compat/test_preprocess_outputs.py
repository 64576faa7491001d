import errno
import os

import pytest
from fairseq.data.indexed_dataset import MMapIndexedDatasetBuilder


@pytest.fixture
def preprocess(stock_command, tmp_path, caplog):
    caplog.set_level("INFO")

    def run(text, *flags):
        for language in "xy":
            (tmp_path / f"text.{language}").write_text(text)
        where = ["--trainpref", tmp_path / "text", "--destdir", tmp_path / "bin"]
        stock_command("preprocess", "-s", "x", "-t", "y", *where, *flags)

    return run


@pytest.fixture
def fails_on_a_full_disk(preprocess, monkeypatch, tmp_path):
    """The disk fills once the source side is complete."""
    finalize = MMapIndexedDatasetBuilder.finalize

    def finalize_source(builder, path):
        if path.endswith(".y.idx"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        finalize(builder, path)

    def run(*arguments):
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space.*/bin'$"):
            patch.setattr(MMapIndexedDatasetBuilder, "finalize", finalize_source)
            preprocess(*arguments)

    return run


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".log"}


def test_a_failed_run_changes_nothing_and_can_be_repeated(
    preprocess, fails_on_a_full_disk, tmp_path
):
    folder = tmp_path / "bin"
    fails_on_a_full_disk("a b\n")
    assert not contents(folder)
    preprocess("a b\n")
    before = contents(folder)
    assert len(before) == 6 and "text" in (folder / "preprocess.log").read_text()

    dictionaries = ["--srcdict", folder / "dict.x.txt", "--tgtdict", folder / "dict.y.txt"]
    fails_on_a_full_disk("b\nb a\n", *dictionaries)
    assert contents(folder) == before
    preprocess("b\nb a\n", *dictionaries)
    changed = {name for name, found in contents(folder).items() if found != before[name]}
    assert changed == {name for name in before if name.startswith("train")}


def test_a_dictionary_is_not_overwritten(preprocess):
    preprocess("a b\n")
    with pytest.raises(OSError, match="dict.x.txt exists: name it with --srcdict"):
        preprocess("c d\n")


def test_older_data_keeps_its_dictionary_or_a_longer_one(preprocess, tmp_path):
    preprocess("a b\n", "--validpref", tmp_path / "text")
    folder, words = tmp_path / "bin", tmp_path / "words"
    before, flags = contents(folder), ["--srcdict", words, "--tgtdict", words]
    words.write_text("b 1\na 1\n")
    with pytest.raises(OSError, match="valid.x-y...idx needs .*dict...txt"):
        preprocess("a b\n", *flags)
    assert contents(folder) == before
    words.write_bytes(before["dict.x.txt"].replace(b" 1", b" 7") + b"c 1\n")
    preprocess("a c\n", *flags)
