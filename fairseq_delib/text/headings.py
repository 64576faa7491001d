"""Tell a table's header from its first pair, and find the languages that it names."""

import locale
import re

from fairseq_delib.text.languages import normal

_LABELS = re.compile(
    r"(?<![a-z])(source|src|target|tgt|trg|text|sentence|translation|original|input|output"
    r"|reference|article|document|summary|headline|lang|language)s?\d?(?![a-z])"
)
_MORE_LANGUAGES = {"chinese", "hindi", "anglais", "eng", "fra", "deu", "spa", "zho"}
_CODE = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,4})+")


def is_heading(cell: str) -> bool:
    """Such as `fr`, `French`, `target_text` or `Source (en-US)`."""
    return bool(language_of(cell) or (_LABELS.search(cell.lower()) and not _unlabelled(cell)))


def language_of(heading: str) -> str | None:
    """Python's table of locales has the common languages' codes and English names."""
    name = _unlabelled(heading)
    bare = name.partition("-")[0] if _CODE.fullmatch(name) else name
    return name if bare in locale.locale_alias or bare in _MORE_LANGUAGES else None


def _unlabelled(heading: str) -> str:
    return normal(_LABELS.sub("", heading.lower()).strip(' _()"'))
