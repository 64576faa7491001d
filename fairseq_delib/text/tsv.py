"""Pairs from tab-separated text."""

from collections import Counter
from pathlib import Path

from fairseq_delib.errors import require
from fairseq_delib.text.cells import Row, read_rows
from fairseq_delib.text.corpus import Corpus, Pair
from fairseq_delib.text.files import DEFAULT_ENCODING
from fairseq_delib.text.headings import is_heading, language_of
from fairseq_delib.text.languages import choose


def read_tsv(
    path: str | Path,
    encoding: str = DEFAULT_ENCODING,
    columns: tuple[int, int] | None = None,
    languages: Pair | None = None,
    quotes: str | None = None,
) -> Corpus:
    """Of more than two columns, take `columns` (from 1), or those that are headed `languages`."""
    rows = read_rows(path, encoding, quotes)
    require(rows, f"{path} has no text")
    width = _usual_width(list(rows.values()))
    filled = sorted({i for row in rows.values() if len(row) == width for i in _filled(row)})
    require(
        len(filled) > 1,
        f"most lines of {path} have no tab between two texts: "
        "give source<TAB>target on each line, a .tmx file, or two files",
    )

    first = next((row for row in rows.values() if len(_filled(row)) >= 2), [])
    header = first if sum(map(is_heading, first)) >= 2 else []
    named = {i: name for i, cell in enumerate(header[:width]) if (name := language_of(cell))}
    if columns:
        source, target = (column - 1 for column in columns)
        require(source != target, "--columns needs two different numbers")
        require(max(columns) <= width, f"{path} has {width} columns: check --columns")
    elif languages and named:
        sides = choose(languages, set(named.values()), path)
        matches = [[i for i in named if named[i] == codes[0]] for codes in sides]
        require(
            all(len(each) == 1 for each in matches),
            f"{path} has several columns in one language: choose two with --columns",
        )
        (source,), (target,) = matches
    else:
        require(
            len(filled) == 2,
            f"{path} has {len(filled)} columns, such as {[cell[:20] for cell in first[:6]]}: "
            "choose the source and the target with --columns, such as --columns 1 2",
        )
        source, target = filled

    corpus = Corpus()
    if source in named and target in named:
        corpus.languages = named[source], named[target]
    for number, row in rows.items():
        if row == header:
            corpus.left_out[f"the header {' | '.join(filter(None, row))}"].append(number)
        elif len(row) < width or any(row[width:]):
            fault = "is missing" if len(row) < width else "too many"
            corpus.left_out[f"a tab {fault}"].append(number)
        else:
            corpus.add(number, row[source], row[target])
    return corpus


def _usual_width(rows: list[Row]) -> int:
    """The commonest number of cells. In a tie, the nearest to two."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], -abs(width - 2), width))


def _filled(row: Row) -> list[int]:
    return [index for index, cell in enumerate(row) if cell]
