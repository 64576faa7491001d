import random

import pytest
import stock_text
from hypothesis import example, given
from hypothesis import strategies as st

from fairseq_delib.text.codec import TextSettings
from fairseq_delib.text.dictionary import UNKNOWN
from fairseq_delib.text.files import clean
from fairseq_delib.text.pipeline import Pipeline, Side
from fairseq_delib.text.stock_codec import StockCodec

TEXT = stock_text.sentences(stock_text.ENGLISH, 200) + ["Go: %s {0} <b> a@b.c/d?e=0 3456789"]
LITERALS = ["https://a.org/b?c=1", "ann@a.org", "%s", "{0}", "<b>", "</s>", "<pad>", "&amp;",
            "10101010", "Dvořák", "😀", "▁"]  # fmt: skip
KINDS = ["words", "moses words", "bpe", "moses bpe", "sentencepiece", "bytes"]


@pytest.fixture(scope="module", params=KINDS)
def side(request, tmp_path_factory):
    kind, path = request.param, tmp_path_factory.mktemp("codes") / "codes"
    lines, options = TEXT, {}
    path.touch()
    if "moses" in kind:
        lines = [x.lower() for x in stock_text.moses(lines, "en", aggressive_dash_splits=True)]
        options = {"tokenizer": "moses", "lowercase_source": True}
    if "bpe" in kind:
        lines = stock_text.apply_codes(lines, stock_text.learn_codes(lines, path))
        options["bpe"] = "subword_nmt"
    if kind in ("sentencepiece", "bytes"):
        stock_text.learn_model(lines, path, size=330, byte_fallback=kind == "bytes")
        lines, options = stock_text.apply_model(lines, path), {"bpe": "sentencepiece"}
    made = Side(Pipeline(**options), "source", path.read_bytes(), " ".join(lines).split())
    made.prepared = lines
    return made


def codec(side, usual=1000, longest=1000, summarizes=False):
    return StockCodec(side, side, TextSettings(usual, longest, summarizes))


def test_the_model_reads_and_trains_on_what_the_stock_tools_give(side):
    for line, prepared in zip(TEXT[-30:], side.prepared[-30:], strict=True):
        (segment,) = codec(side).segments(line)
        assert segment.pieces == codec(side).target_pieces(line, segment) == prepared.split()
        assert codec(side).training_pair((line, line), random.Random(0)) == [segment.pieces] * 2


@pytest.mark.parametrize("literal", LITERALS)
def test_a_literal_comes_through_once_whether_or_not_the_model_copies_it(side, literal):
    (segment,) = codec(side).segments(f"the {literal} dog")
    assert set(segment.pieces) <= {*side.vocabulary, UNKNOWN}
    assert segment.text_of(side.pieces("snow")) == f"snow {literal}"
    copied = segment.text_of(segment.pieces)
    assert copied == f"the {literal} dog" or (literal, copied) == ("▁", "the dog ▁")


def test_a_line_with_nothing_to_translate_stays_as_it_is(side):
    (segment,) = codec(side).segments("https://a.org 😀")
    assert segment.text_of(side.pieces("the dog")) == "https://a.org 😀"
    assert codec(side).segments("") == []


def test_a_bpe_mark_in_the_text_is_ordinary_text(side):
    (segment,) = codec(side).segments("dog@@ tea @@ snow")
    assert segment.text_of(segment.pieces).replace(" ", "").count("@@") == 2
    assert "dogtea" not in segment.text_of(segment.pieces)


@given(st.text().map(clean) | st.lists(st.sampled_from([*LITERALS, "dog", "."])).map(" ".join))
@example("https://a.org/" + "b/" * 100)
def test_any_text_fits_the_model_and_keeps_its_literals(side, text):
    segments = codec(side, usual=8, longest=20).segments(text)
    output = " ".join(segment.text_of([]) for segment in segments)
    for segment in segments:
        assert set(segment.pieces) <= {*side.vocabulary, UNKNOWN} and len(segment.pieces) <= 20
    assert all(output.count(x) >= text.split().count(x) for x in LITERALS)


def test_a_paragraph_is_read_whole_and_a_summarizer_says_what_it_left(side):
    line, pieces = " ".join(TEXT[:8]), [x.split() for x in side.prepared[:8]]
    assert sum((x.pieces for x in codec(side, usual=10).segments(line)), []) == sum(pieces, [])
    assert len(codec(side, usual=10).segments(line)) > 4
    (start,) = codec(side, 5, 5, summarizes=True).segments(line)
    assert (len(start.pieces), start.unread) == (5, sum(map(len, pieces)) - 5)


def test_unknown_words_take_the_places_of_unk_in_order():
    words = Side(Pipeline(), "source", b"", ["the", "sees", "voit", "cat"])
    (segment,) = codec(words).segments("the Жук sees the tea")
    assert segment.text_of([UNKNOWN, "voit", UNKNOWN, UNKNOWN]) == "Жук voit tea <unk>"
    assert segment.text_of(["voit"]) == "voit Жук"  # "tea" is only rare: its letters are known.


def test_a_number_is_not_found_inside_a_longer_one():
    words = Side(Pipeline(), "source", b"", ["the", "12345", "123456", "12", "345"])
    (segment,) = codec(words).segments("the 12345")
    assert segment.text_of(["123456"]) == "123456 12345"
    assert segment.text_of(["12", "345", "the"]) == "12345 the"


def test_a_vocabulary_undoes_merges_as_in_apply_bpe(tmp_path):
    path = stock_text.learn_codes(TEXT, tmp_path / "codes")
    pieces = sorted(set(" ".join(stock_text.apply_codes(TEXT, path)).split()))
    expected = stock_text.apply_codes(TEXT, path, vocabulary=set(pieces[::2]))
    pipeline = Pipeline(bpe="subword_nmt", bpe_vocabulary=True)
    side = Side(pipeline, "source", path.read_bytes(), " ".join(expected).split())
    assert [" ".join(side.pieces(line)) for line in TEXT] == expected
