import pytest

from fairseq_delib.text.codec import Codec, TextSettings
from fairseq_delib.text.subwords import learn_codes


def read(known, line):
    """What a model with these marks and the small letters sees, and what is copied."""
    codec = Codec(learn_codes([], 1), f"▁abcdefghijklmnopqrstuvwxyz{known}", TextSettings(99, 99))
    (segment,) = codec.segments(line)
    return codec.spelled([x for x in segment.pieces if x not in segment.hidden]), segment.hidden


@pytest.mark.parametrize(
    ("known", "line", "seen"),
    [
        ("'\"-.", "it’s “so” — well…", 'it\'s "so" - well...'),
        ("’", "it's", "it’s"),
        ("'’", "it's a dog’s", "it's a dog’s"),
        ("", "soft\N{SOFT HYPHEN}ware", "software"),
    ],
)
def test_a_mark_takes_the_shape_that_the_model_knows(known, line, seen):
    assert read(known, line) == (seen, {})


def test_literals_and_marks_with_no_known_shape_are_still_copied():
    _, hidden = read("’", "it's <a href='x'> —")
    assert list(hidden.values()) == ["<a href='x'>", "—"]
