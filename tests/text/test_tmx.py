import gzip
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_delib.errors import InputError
from fairseq_delib.text.tmx import read_tmx

CAT = {"en-US": "cat", "fr-FR": "chat"}

words = st.text("<>&\"';é河😀x", min_size=1, max_size=4)
texts = st.lists(words, min_size=1, max_size=3).map(" ".join)
# The ways in which XML and TMX can write the same text.
spellings = st.sampled_from(
    [
        escape,
        lambda text: "".join(f"&#{ord(character)};" for character in text),
        lambda text: f"<![CDATA[{text}]]>",
        lambda text: f"\n  <hi>{escape(text[:1])}</hi>{escape(text[1:])}<!-- a note -->\n",
        lambda text: f'<bpt i="1">&lt;b&gt;</bpt>{escape(text)}<ept i="1">&lt;/b&gt;</ept>',
        lambda text: f'<ph>&lt;img alt="<sub>a cat</sub>"&gt;</ph>{escape(text)}',
    ]
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tmx")

    def run(units, languages=None, source="en-US", encoding="UTF-8", name="a.tmx", doctype=""):
        variant = '<tuv xml:lang="{}"><note>checked</note><seg>{}</seg></tuv>'.format
        body = "".join(f"<tu>{''.join(map(variant, x, x.values()))}</tu>" for x in units)
        content = (
            f'<?xml version="1.0" encoding="{encoding}"?>\n{doctype}'
            f'<tmx version="1.4"><header srclang="{source}"/><body>{body}</body></tmx>'
        ).encode(encoding)
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return read_tmx(folder / name, languages)

    return run


@given(
    st.lists(st.tuples(texts, texts), min_size=1, max_size=4),
    spellings,
    st.sampled_from(["UTF-8", "UTF-16"]),
    st.sampled_from(["a.tmx", "a.tmx.gz"]),
    st.sampled_from([None, ("en", "fr"), ("EN_us", "fr-FR")]),
)
def test_any_text_comes_back_however_it_is_written(read, pairs, spell, encoding, name, languages):
    units = [{"FR-fr": spell(target), "en-US": spell(source)} for source, target in pairs]
    assert read(units, languages, encoding=encoding, name=name).pairs == pairs


def test_a_code_between_words_parts_them_and_formatting_does_not(read):
    unit = {"en": "one<ph>&lt;br/&gt;</ph>two<ph/>.", "fr": "<bpt>{b</bpt>U<ept>}</ept>n"}
    assert read([unit]).pairs == [("one two.", "Un")]


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_words_control_characters_are_read_although_xml_forbids_them(read, encoding):
    controls = [f"&#{code};&#x{code:02X};{chr(code)}" for code in range(1, 30)]
    units = [{"en": f"a{control}b", "fr": "ré&#x1E;é&#x1F;lu&#33;"} for control in 9 * controls]
    assert read(units, encoding=encoding).pairs == [("a b", "ré-élu!")] * len(units)


def test_variants_of_a_language_are_joined_on_request(read):
    units = [CAT, {"en-GB": "tea", "fr-FR": "thé"}, {"en-US": "", "en-GB": "dog", "fr": "chien"}]
    pairs = read(units, ("en-US,en-GB", "fr")).pairs
    assert pairs == [("cat", "chat"), ("tea", "thé"), ("dog", "chien")]
    with pytest.raises(InputError, match="absent"):
        read(units, ("en-US,en-AU", "fr"))


def test_units_without_both_texts_are_accounted_for(read):
    corpus = read([CAT, {"en": "dog"}, {"en": "tea", "fr": "thé"}, {"en": "<ph/>", "fr": "a"}])
    assert corpus.pairs == [("cat", "chat"), ("tea", "thé")]
    assert corpus.left_out == {"nothing in fr": [2], "blank on one side": [4]}


@pytest.mark.parametrize(
    ("unit", "source", "vague", "exact", "pair"),
    [
        (CAT, "*all*", None, ("fr", "en"), ("chat", "cat")),
        (CAT | {"de": "Katze"}, "en", None, ("en", "de"), ("cat", "Katze")),
        (CAT | {"fr-CA": "minou"}, "en", None, ("en", "fr-CA"), ("cat", "minou")),
        (CAT | {"fr-CA": "minou"}, "en", ("en", "fr"), ("en", "fr-FR"), ("cat", "chat")),
        (CAT, "en", ("en", "fr-CA"), ("en", "fr"), ("cat", "chat")),
        ({"en": "color", "en-GB": "colour"}, "en", None, ("en", "en-GB"), ("color", "colour")),
    ],
)
def test_the_languages_are_never_guessed(read, unit, source, vague, exact, pair):
    with pytest.raises(InputError, match="--languages SRC TGT"):
        read([unit], vague, source)
    assert read([unit], exact, source).pairs == [pair]


def test_the_files_own_entities_are_read_and_no_other_file_is(read, tmp_path):
    other = tmp_path / "other"
    other.write_text('<!ENTITY pet "dog">')
    unit = {"en": "a &pet;", "fr": "un chat"}
    external_dtd = f'<!DOCTYPE tmx SYSTEM "{other.as_uri()}">'
    assert read([CAT], doctype=external_dtd).pairs == [("cat", "chat")]
    assert read([unit], doctype='<!DOCTYPE tmx [<!ENTITY pet "cat">]>').pairs[0][0] == "a cat"
    with pytest.raises(InputError, match="undefined entity"):
        read([unit], doctype=external_dtd)
    with pytest.raises(InputError, match="external entity"):
        read([unit], doctype=f'<!DOCTYPE tmx [<!ENTITY pet SYSTEM "{other.as_uri()}">]>')


def test_entities_that_multiply_are_refused(read):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    doctype = f'<!DOCTYPE tmx [<!ENTITY e0 "{"a" * 1000}">{entities}]>'
    with pytest.raises(InputError, match="amplification"):
        read([{"en": "&e9;", "fr": "a"}], doctype=doctype)


@pytest.mark.parametrize(
    ("units", "options", "message"),
    [
        ([{"en": "a & b"}], {}, "as XML: .*line 2"),
        ([], {}, "no translation units"),
        ([CAT], {"encoding": "Shift_JIS"}, "save it as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(read, units, options, message):
    with pytest.raises(InputError, match=rf"a\.tmx.*{message}"):
        read(units, **options)
