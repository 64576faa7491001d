import shutil
from types import SimpleNamespace

import pytest
import toy_text
import toys
from fairseq.data import Dictionary

from fairseq_delib import folder as layout
from fairseq_delib.cli.main import main
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask
from fairseq_delib.text.codec import TextSettings
from fairseq_delib.training.prepare import DICTIONARY, prepare


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    """Makes a folder with random weights, whose passes disagree on most sentences."""
    text = tmp_path_factory.mktemp("text")
    prepare(toy_text.pairs(100), toy_text.pairs(5), 60, text)
    dictionary = Dictionary.load(str(text / DICTIONARY))

    def make(arch, summarizes=False):
        folder = tmp_path_factory.mktemp(arch)
        shutil.copy(text / layout.CODES, folder)
        for name in layout.DICTIONARIES:
            shutil.copy(text / DICTIONARY, folder / name)
        task = DeliberationTask(DeliberationConfig(), dictionary, dictionary)
        toys.save(toys.model(arch, task), folder / layout.WEIGHTS)
        decoding = layout.Decoding(max_len_a=0.0, max_len_b=8)
        checksum = layout.read_codes(folder)[1]
        layout.Manifest(TextSettings(40, 60, summarizes), decoding, checksum).write(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def report(tmp_path_factory):
    """Runs the command on pairs of source and reference."""

    def run(folder, pairs, *flags):
        scratch = tmp_path_factory.mktemp("report")
        source, reference = toy_text.write(scratch, "test", pairs)
        page = scratch / "report.html"
        files = ["--source", source, "--ref", reference, "-o", page]
        status = main([str(word) for word in ["report", folder, *files, *flags]])
        return SimpleNamespace(status=status, page=page, source=source, reference=reference)

    return run


@pytest.fixture(scope="session")
def two_passes(model_folder):
    return model_folder("delib_rnnsearch")
