"""The model folder: all that is needed to translate, and nothing that points outside it."""

import json
import zlib
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from fairseq_delib.errors import InputError, require
from fairseq_delib.text.codec import Codec, TextSettings
from fairseq_delib.text.dictionary import read_counts
from fairseq_delib.text.files import write_text

FORMAT = 1

MANIFEST = "model.json"
WEIGHTS = "model.pt"
CODES = "bpe.codes"
SOURCE, TARGET = "src", "tgt"  # the language names that fairseq sees
DICTIONARIES = (f"dict.{SOURCE}.txt", f"dict.{TARGET}.txt")
FILES = (MANIFEST, WEIGHTS, CODES, *DICTIONARIES)


@dataclass(frozen=True)
class Decoding:
    """The defaults of `translate`."""

    beam: int = 5
    draft_beam: int = 2
    lenpen: float = 1.0
    max_len_a: float = 2.0
    max_len_b: int = 10


@dataclass(frozen=True)
class Manifest:
    text: TextSettings
    decoding: Decoding
    codes_checksum: int

    def write(self, folder: Path) -> None:
        write_text(
            folder / MANIFEST, json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"
        )

    @staticmethod
    def read(folder: Path) -> "Manifest":
        path = folder / MANIFEST
        require(folder.is_dir(), f"{folder} is not a folder")
        require(
            path.is_file(),
            f"{folder} has no {MANIFEST}: it is not a model folder, or its training has not ended",
        )
        try:
            saved = json.loads(path.read_text(encoding="utf-8-sig"))
            if saved["format"] <= FORMAT:
                text, decoding = TextSettings(**saved["text"]), Decoding(**saved["decoding"])
                _check_types(text)
                _check_types(decoding)
                return Manifest(text, decoding, saved["codes_checksum"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged: {type(error).__name__}, {error}") from None
        raise InputError(
            f"{folder} has format {saved['format']}, and this fairseq-delib reads up to {FORMAT}: "
            "upgrade it"
        )


def open_codec(folder: Path) -> Codec:
    """How the folder's model reads and writes text. This needs neither torch nor the weights."""
    manifest = Manifest.read(folder)
    codes, checksum = read_codes(folder)
    require(
        checksum == manifest.codes_checksum,
        f"{folder / CODES} is not the one that the model was trained with",
    )
    return Codec(codes, read_counts(folder / DICTIONARIES[0]), manifest.text)


def read_codes(folder: Path) -> tuple[str, int]:
    """The BPE codes, and their checksum."""
    codes = (folder / CODES).read_text(encoding="utf-8", errors="replace")
    return codes, zlib.crc32(codes.encode())


def _check_types(settings: TextSettings | Decoding) -> None:
    for item in fields(settings):
        value = getattr(settings, item.name)
        if type(value) is not item.type and (type(value), item.type) != (int, float):
            raise TypeError(f"{item.name} cannot be {value!r}")
