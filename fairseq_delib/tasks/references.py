"""The real references of a binarised set, where a word outside the dictionary is only `<unk>`."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from fairseq.data import LanguagePairDataset

from fairseq_delib.errors import InputError, require
from fairseq_delib.evaluation.inputs import read_aligned
from fairseq_delib.text.files import clean, raw_lines

# Two versions of one text have long and short lines in the same places. Two texts do not.
LEAST_CORRELATION = 0.3
FEWEST_LINES_TO_CORRELATE = 50


def given_references(path: str, split: str, dataset: LanguagePairDataset) -> list[str]:
    """The lines of the user's file, if they can be this set's."""
    path = path.replace("{split}", split)
    (lines,) = read_aligned([path])
    require(
        len(lines) == len(dataset),
        f"--references {path} has {len(lines):,} lines, and the {split} set has {len(dataset):,}",
    )
    lengths = np.array([[len(line) for line in lines], dataset.tgt_sizes])
    if len(lines) >= FEWEST_LINES_TO_CORRELATE and lengths.std(axis=1).all():
        require(
            np.corrcoef(lengths)[0, 1] >= LEAST_CORRELATION,
            f"--references {path} does not go with the {split} set, to judge by the lengths of "
            "its lines: give that set's references, in the same order",
        )
    return lines


def own_references(
    folder: Path, split: str, dataset: LanguagePairDataset, as_text: Callable[[str], str]
) -> list[str]:
    """The set's targets. `as_text` joins their subwords and detokenises them."""
    dictionary, targets = dataset.tgt_dict, [target.tolist() for target in dataset.tgt]
    if not any(dictionary.unk() in target for target in targets):
        return [clean(as_text(dictionary.string(target))) for target in targets]
    if hasattr(dataset.tgt, "lines"):  # --dataset-impl raw
        return [clean(as_text(" ".join(line.split()))) for line in dataset.tgt.lines]
    for path in _binarised_files(folder, split):
        lines = [line.split() for line in raw_lines(path)]
        if [[*map(dictionary.index, words), dictionary.eos()] for words in lines] == targets:
            return [clean(as_text(" ".join(words))) for words in lines]
    raise InputError(
        f"the {split} set's references have words outside the dictionary, and the text that was "
        "binarised has moved or changed: give the real references with --references FILE"
    )


def _binarised_files(folder: Path, split: str) -> Iterator[Path]:
    """Those that may have been `split`'s targets, by the flags that fairseq-preprocess logged."""
    log = folder / "preprocess.log"
    runs = log.read_text(errors="replace").splitlines() if log.is_file() else []
    for run in runs:
        flags = dict(re.findall(r"(\w+)='([^']*)'", run))
        for prefix in flags.get(f"{split.rstrip('0123456789')}pref", "").split(","):
            for language in ("target_lang", "source_lang"):  # A set serves both directions.
                if (path := Path(f"{prefix}.{flags.get(language)}")).is_file():
                    yield path
