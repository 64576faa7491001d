import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_delib.errors import InputError
from fairseq_delib.text.tsv import read_tsv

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
    corpus = read([*map("\t".join, pairs), ""], end, saved_as, name, quotes="text")
    assert corpus.pairs == pairs and not corpus.left_out


@given(pairs, st.lists(st.sampled_from(["no tab", "a\tb\tc", "\tb", "a\t"]), max_size=2), st.data())
def test_each_row_is_read_or_accounted_for(read, pairs, faults, data):
    good = list(map("\t".join, 3 * pairs))
    lines = data.draw(st.permutations(good + faults))
    corpus = read(lines, quotes="text")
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


@pytest.mark.parametrize("header", ["Target (fr-FR)\tSource (en-US)", "text_fr\ttext_en"])
def test_languages_are_found_beside_labels(read, header):
    corpus = read([header, *(f"{fr}\t{en}" for en, fr in PAIRS)], languages=("en", "fr"))
    assert corpus.pairs == PAIRS and corpus.languages[0].startswith("en")


def test_a_file_without_tabs_is_refused(read):
    with pytest.raises(InputError, match="have no tab"):
        read([*map(",".join, PAIRS), ROWS[0]])


def saved_by_a_spreadsheet(rows, quoting=csv.QUOTE_MINIMAL):
    file = io.StringIO()
    csv.writer(file, csv.excel_tab, quoting=quoting).writerows(rows)
    return [file.getvalue()]


@given(pairs, st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_a_spreadsheets_quotes_come_off_on_request(read, pairs, quoting):
    rows = [(source.replace(" ", "\n"), target) for source, target in pairs]
    lines = saved_by_a_spreadsheet([("en", "fr"), *rows], quoting)
    assert read(lines, saved_as="utf-8-sig", quotes="spreadsheet").pairs == pairs


@pytest.mark.parametrize(
    "lines",
    [
        saved_by_a_spreadsheet([*PAIRS, ('Say "yes".', "Dis oui.")]),
        saved_by_a_spreadsheet([*PAIRS, ("One two three", "Un\ndeux\ntrois")]),
        saved_by_a_spreadsheet(2 * PAIRS, csv.QUOTE_ALL),
        ["Yes\tOui", *['"Yes, sir"\t"Oui, monsieur"'] * 5],
    ],
)
def test_a_spreadsheets_quotes_are_never_silently_text(read, lines):
    with pytest.raises(InputError, match="--quotes spreadsheet"):
        read(lines)


def test_many_lines_of_dialogue_keep_their_quotes(read):
    dialogue = [*PAIRS, *((f'"Room {n}."', f'"Salle {n}."') for n in range(20))]
    assert read(list(map("\t".join, dialogue))).pairs == dialogue


def test_the_quotes_of_prose_are_text(read):
    prose = [('"Yes"', '"Oui"'), ('"Well, then', 'Dis "oui".'), ('go."', '"Va." "Non."')]
    lines = list(map("\t".join, prose))
    assert read(lines).pairs == prose
    with pytest.raises(InputError, match="line 2, is not quoted"):
        read(lines, quotes="spreadsheet")
