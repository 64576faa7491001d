import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_delib.errors import InputError
from fairseq_delib.text.tsv import has_spreadsheet_quoting, read_tsv

PAIRS = [("The cat.", "Le chat."), ("A dog!", "Un chien !"), ("Some tea?", "Du thé ?")]
ROWS = ["\t".join(pair) for pair in PAIRS]

words = st.text("\"'\\,;#é河x", min_size=1, max_size=4)
texts = st.lists(words, min_size=1, max_size=3).map(" ".join)
pairs = st.lists(st.tuples(texts, texts), min_size=1, max_size=6)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tsv")

    def run(lines, end="\n", saved_as="utf-8", name="pairs.tsv", **options):
        content = end.join(lines).encode(saved_as)
        (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return read_tsv(folder / name, **options)

    return run


@given(
    pairs,
    st.sampled_from(["\n", "\r\n", "\n\n", "\t\t\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.sampled_from(["pairs.tsv", "pairs.tsv.gz"]),
)
def test_any_text_comes_back_with_its_quotes(read, pairs, end, saved_as, name):
    corpus = read([*map("\t".join, pairs), ""], end, saved_as, name)
    assert corpus.pairs == pairs and not corpus.left_out


@given(pairs, st.lists(st.sampled_from(["no tab", "a\tb\tc", "\tb", "a\t"]), max_size=2), st.data())
def test_each_row_is_read_or_accounted_for(read, pairs, faults, data):
    good = list(map("\t".join, 3 * pairs))
    lines = data.draw(st.permutations(good + faults))
    corpus = read(lines)
    assert ["\t".join(pair) for pair in corpus.pairs] == [x for x in lines if x in good]
    left_out = [lines[number - 1] for numbers in corpus.left_out.values() for number in numbers]
    assert sorted(left_out) == sorted(faults)


@pytest.mark.parametrize(
    "header", ["en\tfr", "English\tFrench", "source_text\ttarget_text", "Source (en-US)\tfr_FR"]
)
def test_a_header_is_left_out_even_under_a_title(read, header):
    corpus = read(["My glossary", header, *ROWS])
    assert corpus.pairs == PAIRS
    assert corpus.omissions() == [
        "Left out 1: a tab is missing (first at line 1).",
        f"Left out 1: the header {header.replace(chr(9), ' | ')} (first at line 2).",
    ]


@pytest.mark.parametrize("first", [("No.", "Non."), ("yes", "oui"), ("It is", "Es ta")])
def test_a_short_first_pair_is_not_a_header(read, first):
    assert read(["\t".join(first), *ROWS]).pairs == [first, *PAIRS]


def test_more_columns_must_be_chosen(read):
    lines = ["id\tfr-FR\ten", *(f"{n}\t{fr}\t{en}" for n, (en, fr) in enumerate(PAIRS))]
    assert read(lines, columns=(3, 2)).pairs == PAIRS
    assert read(lines, languages=("en", "fr")).pairs == PAIRS
    for options, message in [
        ({}, "has 3 columns.*--columns"),
        ({"columns": (1, 4)}, "has 3 columns"),
        ({"columns": (2, 2)}, "two different"),
        ({"languages": ("en", "de")}, "en to de is absent"),
    ]:
        with pytest.raises(InputError, match=message):
            read(lines, **options)


@pytest.mark.parametrize("row", ['"One\ntwo"\tUn deux', 'One two\t"Un\ndeux"'])
def test_neither_half_of_a_cell_with_a_line_break_is_read(read, row):
    corpus = read(['"en"\t"fr"', row, *ROWS])
    assert corpus.pairs == PAIRS and corpus.left_out["a line break inside a quoted cell"] == [2, 3]


def test_a_file_without_tabs_is_refused(read):
    with pytest.raises(InputError, match="have no tab"):
        read([*map(",".join, PAIRS), ROWS[0]])


def test_a_spreadsheets_doubled_quotes_are_noticed():
    assert has_spreadsheet_quoting([('"Say ""yes""."', "Dis oui.")])
    assert has_spreadsheet_quoting([('"Yes"', '"Oui"')])
    assert not has_spreadsheet_quoting([('"Yes"', 'Dis "oui".')])
