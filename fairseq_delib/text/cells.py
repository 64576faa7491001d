"""The cells of tab-separated text. Quotation marks are text, unless the user says otherwise."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from fairseq_delib.errors import InputError, require
from fairseq_delib.text.files import clean, raw_lines

Row = list[str]

QUOTES = ("text", "spreadsheet")
MANY_QUOTED_CELLS = 10  # Prose with so many has quotation marks elsewhere too.

_QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"\t]++|"")*+)"(?![^\t\n])')


def read_rows(path: str | Path, encoding: str, quotes: str | None) -> dict[int, Row]:
    """Each row with any text, by its first line's number. `quotes` is one of QUOTES, if known."""
    lines = [
        line.lstrip("\ufeff").rstrip("\r\n").replace("\r", " ") + "\n"
        for line in raw_lines(path, encoding)
    ]
    require(
        quotes or not _seems_quoted("".join(lines)),
        f"{path} seems to have the quotes that a spreadsheet puts around cells: "
        "give --quotes spreadsheet to take them off, or --quotes text to keep them",
    )
    if quotes == "spreadsheet":
        rows = _unquoted(lines, path)
    else:
        rows = enumerate((line.split("\t") for line in lines), start=1)
    return {number: row for number, cells in rows if any(row := [*map(clean, cells)])}


def _seems_quoted(text: str) -> bool:
    """A spreadsheet has no quote outside a quoted cell, where it doubles quotes and keeps lines."""
    cells, rest = _QUOTED_CELL.findall(text), _QUOTED_CELL.sub("", text)
    elsewhere = rest.count('"')
    telling = sum('""' in cell or "\n" in cell for cell in cells)
    if telling > elsewhere:
        return True
    # Some quote every cell, and some each cell with a comma. Lines of dialogue do neither.
    by_rule = not rest.strip() or ("," not in rest and all("," in cell for cell in cells))
    return by_rule and len(cells) >= MANY_QUOTED_CELLS and not elsewhere


def _unquoted(lines: list[str], path: str | Path) -> Iterator[tuple[int, Row]]:
    reader, number = csv.reader(lines, csv.excel_tab, strict=True), 1
    try:
        for row in reader:
            yield number, row
            number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {number}, is not quoted as by a spreadsheet: "
            "mend it, or give --quotes text"
        ) from None
