"""Pairs from tab-separated text. Only a tab ends a cell, so quotation marks are text."""

import locale
import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from fairseq_delib.errors import require
from fairseq_delib.text.corpus import Corpus, Pair
from fairseq_delib.text.files import DEFAULT_ENCODING, clean, raw_lines
from fairseq_delib.text.languages import choose, normal

Row = list[str]

_LABEL = re.compile(
    r"(source|src|target|tgt|trg|text|sentence|translation|original|input|output|reference"
    r"|article|document|summary|headline|lang|language)s?\d?"
)
_MORE_LANGUAGES = {"chinese", "hindi", "anglais", "eng", "fra", "deu", "spa", "zho"}
_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,4})+")
_DOUBLED_QUOTES = re.compile(r'"[^"]*(""[^"]*)+"')


def read_tsv(
    path: str | Path,
    encoding: str = DEFAULT_ENCODING,
    columns: tuple[int, int] | None = None,
    languages: Pair | None = None,
) -> Corpus:
    """Of more than two columns, take `columns` (from 1), or those that are headed `languages`."""
    lines = enumerate(raw_lines(path, encoding), start=1)
    rows = {number: row for number, line in lines if any(row := [*map(clean, line.split("\t"))])}
    require(rows, f"{path} has no text")
    width = _usual_width(list(rows.values()))
    filled = sorted({i for row in rows.values() if len(row) == width for i in _filled(row)})
    require(
        len(filled) > 1,
        f"most lines of {path} have no tab between two texts: "
        "give source<TAB>target on each line, a .tmx file, or two files",
    )

    first = next((row for row in rows.values() if len(_filled(row)) >= 2), [])
    header = first if sum(_is_heading(cell.strip('"')) for cell in first) >= 2 else None
    headings = [normal(cell.strip('"')) for cell in header or ()]
    if columns:
        source, target = (column - 1 for column in columns)
        require(source != target, "--columns needs two different numbers")
        require(max(columns) <= width, f"{path} has {width} columns: check --columns")
    elif languages and any(map(_is_language, headings)):
        source, target = (headings.index(codes[0]) for codes in choose(languages, headings, path))
    else:
        require(
            len(filled) == 2,
            f"{path} has {len(filled)} columns, such as {[cell[:20] for cell in first[:6]]}: "
            "choose the source and the target with --columns, such as --columns 1 2",
        )
        source, target = filled

    named = len(headings) == width and all(_is_language(headings[i]) for i in (source, target))
    corpus = Corpus(languages=(headings[source], headings[target]) if named else None)
    halves = _split_rows(rows, width)
    for number, row in rows.items():
        if row == header:
            corpus.left_out[f"the header {' | '.join(filter(None, row))}"].append(number)
        elif number in halves:
            corpus.left_out["a line break inside a quoted cell"].append(number)
        elif len(row) < width or any(row[width:]):
            fault = "is missing" if len(row) < width else "too many"
            corpus.left_out[f"a tab {fault}"].append(number)
        else:
            corpus.add(number, row[source], row[target])
    return corpus


def has_spreadsheet_quoting(pairs: list[Pair]) -> bool:
    """Whether quotes are doubled inside a quoted cell, or surround every cell."""
    cells = [text for pair in pairs for text in pair]
    return any(map(_DOUBLED_QUOTES.fullmatch, cells)) or all(x[0] == x[-1] == '"' for x in cells)


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. In a tie, the nearest to two."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], -abs(width - 2), width))


def _split_rows(rows: dict[int, Row], width: int) -> set[int]:
    """The numbers of neighbouring lines that a spreadsheet meant as one row."""
    halves: set[int] = set()
    for (first, start), (second, end) in pairwise(rows.items()):
        if len(start) + len(end) == width + 1 and start[-1][:1] == end[0][-1:] == '"':
            halves |= {first, second}
    return halves


def _filled(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row) if cell]


def _is_heading(cell: str) -> bool:
    """Such as `fr`, `French`, `target_text` or `Source (en-US)`."""
    words = re.split(r"[ _()]+", cell.lower().rstrip(")"))
    labels = sum(1 for word in words if _LABEL.fullmatch(word))
    languages = sum(map(_is_language, words))
    return _is_language(normal(cell)) or (labels > 0 and labels + languages == len(words))


def _is_language(name: str) -> bool:
    """Python's table of locales has the common languages' codes and English names."""
    if _CODE.fullmatch(name):
        name = name.partition("-")[0]
    return name in locale.locale_alias or name in _MORE_LANGUAGES
