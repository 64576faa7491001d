"""Pairs from a TMX translation memory. Nothing outside the file is ever read."""

import codecs
import gzip
import io
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import regex
from defusedxml import ElementTree, ExternalReferenceForbidden

from fairseq_delib.errors import InputError, require
from fairseq_delib.text.corpus import Corpus, Pair
from fairseq_delib.text.files import MAX_LINE_CHARACTERS, clean
from fairseq_delib.text.languages import choose, codes_of, normal

Unit = dict[str, str]  # a text for each language's code

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
# These hold the formatting codes of the document that was translated, which are not its text.
_PAIRED_CODES, _LONE_CODES = {"bpt", "ept", "it"}, {"ph", "ut"}
_LONE_CODE = "\ufdd0"  # a noncharacter, which `clean` removes
# A lone code between two words is a line break, a tab or a picture.
_CODE_BETWEEN_WORDS = regex.compile(rf"(?<=[\w.,;:!?]){_LONE_CODE}+(?=[\p{{Cased}}\d])")
# XML forbids these control characters. Translation tools write them all the same, from Word's text.
_CONTROL = regex.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*(?:1?[0-8bcef]|1[9ad])|0*(?:[0-8]|1[124-9]|2\d|3[01]));",
    regex.IGNORECASE,
)
_WORD_HYPHENS = {"&#x1e;": "-", "\x1e": "-", "&#x1f;": "", "\x1f": ""}  # no-break, and optional


def read_tmx(path: Path, languages: Pair | None = None) -> Corpus:
    """Without `languages`, the memory must have just two, and name one as its source."""
    units, declared = [], set()
    for element in _elements(path):
        if _name(element) in ("header", "tu"):
            declared.add(normal(element.get("srclang", "*all*")))
        if _name(element) == "tu":
            units.append(_unit(element))
            element.clear()
    present = {code for unit in units for code in unit}
    require(present, f"{path} has no translation units (<tu>): is it a TMX file?")
    languages = languages or _only_direction(declared - {"*all*"}, present, path)
    sides = choose(languages, present, path)

    corpus = Corpus("unit", languages)
    for number, unit in enumerate(units, start=1):
        variants = [[unit[code] for code in codes if code in unit] for codes in sides]
        source, target = (next(filter(None, texts), "") for texts in variants)
        if not all(variants):
            corpus.left_out[f"nothing in {languages[bool(variants[0])]}"].append(number)
        elif max(len(source), len(target)) > MAX_LINE_CHARACTERS:
            corpus.left_out[f"over {MAX_LINE_CHARACTERS:,} characters"].append(number)
        else:
            corpus.add(number, source, target)
    return corpus


class _WithoutControls:
    """A file for the XML parser to read, in its own encoding."""

    def __init__(self, file: io.BufferedReader | gzip.GzipFile) -> None:
        starts = {codecs.BOM_UTF16_LE: "le", b"<\0": "le", codecs.BOM_UTF16_BE: "be", b"\0<": "be"}
        order = starts.get(file.peek(2)[:2])
        # Latin-1 leaves the bytes of UTF-8, and of any single-byte encoding, as they are.
        self._text = io.TextIOWrapper(file, f"utf-16-{order}" if order else "latin-1", newline="")

    def read(self, size: int = -1) -> bytes:
        text = self._text.read(size) + self._text.readline()  # A reference must stay whole.
        text = _CONTROL.sub(lambda match: _WORD_HYPHENS.get(match[0].lower(), " "), text)
        return text.encode(self._text.encoding)


def _elements(path: Path) -> Iterator[Element]:
    """Each element as it ends. XML names its own encoding."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            # The file may define entities. Expat itself stops those that multiply out of bounds.
            for _, element in ElementTree.iterparse(_WithoutControls(file), forbid_entities=False):
                yield element
    except ExternalReferenceForbidden as error:
        raise InputError(
            f"{path} uses the external entity {error.sysid!r}, which is never read: "
            "put its text in the file"
        ) from None
    except ElementTree.ParseError as error:
        raise InputError(f"{path} cannot be read as XML: {error}") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}: {error}: save it as UTF-8 or UTF-16") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _unit(element: Element) -> Unit:
    unit: Unit = {}
    for variant in element.iterfind("{*}tuv"):
        code = normal(variant.get(_XML_LANG) or variant.get("lang", ""))  # `lang` until TMX 1.3
        segment = variant.find("{*}seg")
        if code and segment is not None and not unit.get(code):
            unit[code] = clean(_CODE_BETWEEN_WORDS.sub(" ", _text(segment)))
    return unit


def _text(segment: Element) -> str:
    for code in [each for each in segment.iter() if _name(each) in _PAIRED_CODES | _LONE_CODES]:
        code.text = _LONE_CODE if _name(code) in _LONE_CODES else ""
        del code[:]
    return "".join(segment.itertext())


def _only_direction(declared: Collection[str], present: set[str], path: Path) -> Pair:
    source = min(declared, default="")
    sources = set(codes_of(source, present))
    target = min(present - sources, default="")
    require(
        sources
        and target
        and sources == {code for each in declared for code in codes_of(each, present)}
        and present == sources | set(codes_of(target, present)),
        f"{path} has {', '.join(sorted(present))}, and does not say which to translate into "
        "which: give --languages SRC TGT",
    )
    return source, target
