"""fairseq's dictionary files, read without importing fairseq."""

from pathlib import Path

from fairseq_delib.errors import InputError

UNKNOWN = "<unk>"
SPECIAL_SYMBOLS = ("<s>", "<pad>", "</s>", UNKNOWN)
_OVERWRITE = " #fairseq:overwrite"


def read_counts(path: Path) -> dict[str, int]:
    """Each symbol, and how often training saw it. The special symbols are not in the file."""
    counts: dict[str, int] = {}
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                entry = line.decode().rstrip()
                symbol, count = entry.removesuffix(_OVERWRITE).rsplit(" ", 1)
                if "\r" in symbol:  # fairseq would read two lines.
                    raise ValueError
                repeated = symbol in counts or symbol in SPECIAL_SYMBOLS
                counts[symbol] = int(count)
            except ValueError:
                raise InputError(f"{path}, line {number}, is not `symbol count` in UTF-8") from None
            if repeated and not entry.endswith(_OVERWRITE):
                raise InputError(f"{path}, line {number}, repeats the symbol {symbol!r}")
    return counts
