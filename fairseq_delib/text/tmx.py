"""Pairs from a TMX translation memory. Nothing outside the file is ever read."""

import gzip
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
        source, target = (next((unit[x] for x in codes if x in unit), None) for codes in sides)
        if source is None or target is None:
            corpus.left_out[f"nothing in {languages[source is not None]}"].append(number)
        elif max(len(source), len(target)) > MAX_LINE_CHARACTERS:
            corpus.left_out[f"over {MAX_LINE_CHARACTERS:,} characters"].append(number)
        else:
            corpus.add(number, source, target)
    return corpus


def _elements(path: Path) -> Iterator[Element]:
    """Each element as it ends. XML names its own encoding."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            # The file may define entities. Expat itself stops those that multiply out of bounds.
            for _, element in ElementTree.iterparse(file, forbid_entities=False):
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
        if code and segment is not None:
            unit.setdefault(code, clean(_CODE_BETWEEN_WORDS.sub(" ", _text(segment))))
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
