"""`fairseq-preprocess` changes nothing in `--destdir` until all its files are complete.

fairseq writes in place, dictionaries first. A failed run leaves a part of the corpus, or new text
under an old index, and the next run refuses to start because the dictionaries exist.
"""

import glob
import logging
import os
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fairseq_cli import preprocess

from .errors import RefusalError
from .patching import wrap
from .whole_files import move_into_place, naming

LOG = "preprocess.log"


def main(stock: Callable[[Namespace], None], args: Namespace) -> None:
    _keep_dictionaries(args)
    destination = Path(args.destdir)
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=destination) as folder:
        with naming(args.destdir), _logging_to(destination / LOG):
            stock(Namespace(**{**vars(args), "destdir": folder}))
        _keep_older_data_readable(Path(folder), destination)
        _publish([path for path in Path(folder).iterdir() if path.name != LOG], destination)
    preprocess.logger.info(f"Moved the finished files to {destination}")


def _keep_dictionaries(args: Namespace) -> None:
    """fairseq's own check would look in the empty folder that it is given."""
    given = {"--srcdict": (args.srcdict, args.source_lang)}
    if not args.only_source:
        given["--tgtdict"] = args.tgtdict, args.target_lang
    for flag, (dictionary, language) in given.items():
        path = preprocess._dict_path(language, args.destdir)
        if not dictionary and os.path.exists(path):
            raise RefusalError(f"{path} exists: name it with {flag}, or choose another --destdir")


def _keep_older_data_readable(folder: Path, destination: Path) -> None:
    """--srcdict and --tgtdict replace the dictionary of the data that is already there."""
    for new in folder.glob("dict*.txt"):
        old = destination / new.name
        if not old.exists() or _words(new).startswith(_words(old)):
            continue
        language = new.stem.removeprefix("dict")  # with its dot, or empty
        for index in sorted(destination.glob(f"*{glob.escape(language)}.idx")):
            if not (folder / index.name).exists():
                raise RefusalError(
                    f"{index} needs {old}, which the given dictionary would replace: "
                    "use that one, or choose another --destdir"
                )


def _words(dictionary: Path) -> bytes:
    return b"".join(line.split(b" ")[0] + b" " for line in dictionary.read_bytes().splitlines())


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    """Also closes the log that fairseq opens in the temporary folder, so that it can be removed."""
    logger, before = preprocess.logger, set(preprocess.logger.handlers)
    logger.addHandler(logging.FileHandler(path))
    try:
        yield
    finally:
        for handler in set(logger.handlers) - before:
            logger.removeHandler(handler)
            handler.close()


def _publish(files: list[Path], destination: Path) -> None:
    """fairseq sees no data set without its index, so old ones go first and new ones come last."""
    for file in files:
        if file.suffix == ".idx":
            (destination / file.name).unlink(missing_ok=True)
    for file in sorted(files, key=lambda file: file.suffix == ".idx"):
        move_into_place(str(file), str(destination / file.name))


def apply() -> None:
    wrap(preprocess, "main", main)
