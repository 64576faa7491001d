"""The model folder: all that is needed to translate, and nothing that points outside it."""

import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar, get_args

from fairseq_delib.errors import InputError, require
from fairseq_delib.text.codec import Codec, TextSettings
from fairseq_delib.text.dictionary import read_counts
from fairseq_delib.text.files import about, write_text
from fairseq_delib.text.pipeline import Pipeline, Side
from fairseq_delib.text.stock_codec import StockCodec

FORMAT = 1

MANIFEST = "model.json"
WEIGHTS = "model.pt"
CODES = "bpe.codes"
SOURCE, TARGET, DRAFT = "src", "tgt", "draft"  # the language names that fairseq sees
DICTIONARIES = (f"dict.{SOURCE}.txt", f"dict.{TARGET}.txt")
FILES = (MANIFEST, WEIGHTS, CODES, *DICTIONARIES)
# A packed model has these in place of CODES: each side's BPE codes or SentencePiece model.
PACKED_CODES = (f"subwords.{SOURCE}", f"subwords.{TARGET}")
SIDES = ("source", "target")


@dataclass(frozen=True)
class Decoding:
    """The defaults of `translate`."""

    beam: int = 5
    draft_beam: int = 2
    draft_weight: float | int | None = None  # None leaves it to the order of the drafts
    lenpen: float = 1.0
    max_len_a: float = 2.0
    max_len_b: int = 10


Settings = TypeVar("Settings", TextSettings, Pipeline, Decoding, "Manifest")


@dataclass(frozen=True)
class Manifest:
    text: TextSettings
    decoding: Decoding
    codes_checksum: int
    keeps_drafts: bool = False  # Polishing made the validation text worse.

    @property
    def search(self) -> dict[str, Any]:
        """fairseq's search options. A packed model's `<unk>` marks where to copy a word."""
        return {**asdict(self.decoding), "unkpen": 0.0 if self.text.pipeline else math.inf}

    def write(self, folder: Path) -> None:
        write_text(
            folder / MANIFEST, json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n"
        )

    @staticmethod
    def read(folder: Path) -> "Manifest":
        path = folder / MANIFEST
        cure = ": make one from it with fairseq-delib pack" if folder.suffix == ".pt" else ""
        require(folder.is_dir(), f"{folder} is not a folder{cure}")
        require(
            path.is_file(),
            f"{folder} has no {MANIFEST}: it is not a model folder, or its training has not ended",
        )
        try:
            saved = json.loads(path.read_text(encoding="utf-8-sig"))
            if saved["format"] <= FORMAT:
                text = {**saved["text"]}
                if text.get("pipeline") is not None:
                    text["pipeline"] = _checked(Pipeline(**text["pipeline"]))
                decoding = _checked(Decoding(**saved["decoding"]))
                settings = _checked(TextSettings(**text))
                keeps_drafts = saved.get("keeps_drafts", False)
                return _checked(Manifest(settings, decoding, saved["codes_checksum"], keeps_drafts))
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is damaged: {type(error).__name__}, {error}") from None
        raise InputError(
            f"{folder} has format {saved['format']}, and this fairseq-delib reads up to {FORMAT}: "
            "upgrade it"
        )


def text_files(settings: TextSettings) -> tuple[str, ...]:
    """The files that say, with `settings`, how a model spells text."""
    if settings.pipeline is None:
        return CODES, *DICTIONARIES
    return DICTIONARIES if settings.pipeline.bpe == "none" else (*PACKED_CODES, *DICTIONARIES)


def open_codec(folder: Path) -> Codec:
    """How the folder's model reads and writes text. This needs neither torch nor the weights."""
    manifest = Manifest.read(folder)
    settings = manifest.text
    for name in text_files(settings):
        require((folder / name).is_file(), f"the model folder {folder} has no {name}")
    paths = [folder / name for name in text_files(settings) if name not in DICTIONARIES]
    require(
        codes_checksum(folder, settings) == manifest.codes_checksum,
        f"{' or '.join(map(str, paths))} is not the one that the model was trained with",
    )
    vocabularies = [read_counts(folder / name) for name in DICTIONARIES]
    if settings.pipeline is None:
        with about(folder / CODES):
            return Codec(read_codes(folder)[0], vocabularies[0], settings)
    return StockCodec(*open_sides(settings.pipeline, paths, vocabularies), settings)


def open_sides(
    pipeline: Pipeline, codes: Sequence[Path], vocabularies: Sequence[dict[str, int]]
) -> tuple[Side, Side]:
    """`codes` has a file for each side, or none for a model of whole words."""

    def side(index: int) -> Side:
        if not codes:
            return Side(pipeline, SIDES[index], b"", vocabularies[index])
        with about(codes[index]):
            return Side(pipeline, SIDES[index], codes[index].read_bytes(), vocabularies[index])

    return side(0), side(1)


def read_codes(folder: Path) -> tuple[str, int]:
    """Our own BPE codes, and their checksum."""
    codes = (folder / CODES).read_text(encoding="utf-8", errors="replace")
    return codes, zlib.crc32(codes.encode())


def codes_checksum(folder: Path, settings: TextSettings) -> int:
    """Of whichever files hold the subwords. The weights have the dictionaries' checksums."""
    if settings.pipeline is None:
        return read_codes(folder)[1]
    names = [name for name in text_files(settings) if name in PACKED_CODES]
    codes = b"".join((folder / name).read_bytes() for name in names)
    return zlib.crc32(codes.replace(b"\r\n", b"\n"))  # git may change a text file's line ends.


def _checked(settings: Settings) -> Settings:
    for item in fields(settings):
        value = getattr(settings, item.name)
        allowed = get_args(item.type) or ((int, float) if item.type is float else (item.type,))
        if type(value) not in allowed:
            raise TypeError(f"{item.name} cannot be {value!r}")
    return settings
