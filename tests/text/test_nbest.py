import gzip
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_delib import InputError
from fairseq_delib.text.files import clean
from fairseq_delib.text.nbest import read_lists

texts = st.text().map(clean).filter(lambda text: "|||" not in text)
entries = st.tuples(texts, st.floats(allow_nan=False, allow_infinity=False))
lists = st.dictionaries(st.integers(0, 10**6), st.lists(entries, min_size=1, max_size=3))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("nbest") / "list.gz"

    def from_bytes(content):
        path.write_bytes(gzip.compress(content))
        return list(read_lists(path))

    return from_bytes


@given(
    lists,
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n", " \t\n\n"]),
    st.sampled_from(["", " ||| 0-0 1-1"]),
    st.sampled_from([" ", "\t", "\r", "\u2028", "\x85"]),
    st.sampled_from(["NFC", "NFD"]),
)
def test_a_list_reads_back_however_it_was_saved(read, made, start, end, alignment, space, form):
    lines = [
        f"{sentence} ||| {text.replace(' ', space, 1)} ||| lm: 1 ||| {score!r}{alignment}"
        for sentence in sorted(made)
        for text, score in made[sentence]
    ]
    found = read(unicodedata.normalize(form, start + end.join(lines)).encode())
    assert {x[0].sentence: [(entry.text, entry.score) for entry in x] for x in found} == made


@given(st.binary() | st.text("01 |.-e\nna").map(str.encode))
def test_any_bytes_are_read_or_refused_with_their_place(read, content):
    try:
        read(content)
    except InputError as error:
        assert "list.gz" in str(error)


def test_a_hypothesis_keeps_its_spaces(read):
    ((entry,),) = read("0 ||| a  b\u00a0! ||| ||| 1".encode())
    assert entry.text == "a  b\u00a0!"
