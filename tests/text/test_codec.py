import random

import pytest
from fairseq.data import Dictionary
from fairseq.tokenizer import tokenize_line
from hypothesis import example, given
from hypothesis import strategies as st

from fairseq_delib.text import paragraphs, slots
from fairseq_delib.text.codec import Codec, TextSettings
from fairseq_delib.text.files import clean
from fairseq_delib.text.subwords import Subwords, learn_codes
from fairseq_delib.text.tokeniser import detokenise

TRAINING = ["The cat sat on the mat, and the other cat left. Mr. Smith saw 10 of them!"] * 2
CODES = learn_codes(TRAINING, merges=30)
PIECES = Subwords(CODES).pieces(TRAINING[0])
VOCABULARY = {*PIECES, *"".join(PIECES), *slots.SLOTS, "▁"}
AWKWARD = [
    "</s>",
    "<pad>",
    "<unk>",
    "@@",
    "▁",
    "madeupword0000",
    "\u00a0",
    " ",
    "é",
    "中",
    "%s",
    "a",
]
any_text = (st.text() | st.lists(st.sampled_from(AWKWARD)).map("".join)).map(clean)


def codec(usual=1000, longest=1000):
    return Codec(CODES, VOCABULARY, TextSettings(usual, longest))


def copied(segments):
    """What a model that copies its source would give."""
    return [segment.text_of(segment.pieces) for segment in segments]


@given(any_text)
def test_pieces_survive_fairseq_and_give_the_text_back(text):
    pieces = Subwords(CODES).pieces(text)
    assert tokenize_line(" ".join(pieces)) == pieces
    assert not set(pieces) & set(Dictionary().symbols)
    assert detokenise(pieces) == text


@given(any_text)
@example("<a> " * 30 + "Ж")
def test_the_model_knows_every_piece_and_no_character_is_lost(text):
    segments = codec(usual=8, longest=12).segments(text)
    for segment in segments:
        assert set(segment.pieces) <= VOCABULARY and len(segment.pieces) <= 12
    assert "".join("".join(copied(segments)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "literal",
    ["https://example.org/a?b=1", "ann@example.org", "%s", "%1$d", "{0}", "{name}", "<b>", "</b>",
     '<a href="x y">', "&amp;", "10101010", "Dvořák", "😀", "👩‍🔬"],
)  # fmt: skip
def test_literals_come_through_whatever_the_model_writes(literal):
    (segment,) = codec().segments(f"The cat {literal}, the mat.")
    ((slot, hidden),) = segment.hidden.items()
    assert hidden == literal
    assert segment.text_of(["▁Le", "▁", slot, "."]) == f"Le {literal}."
    assert segment.text_of(["▁Le", "▁", slot, "▁", slot, slots.SLOTS[-1]]) == f"Le {literal}"
    assert segment.text_of(["▁Le", "."]) == f"Le. {literal}"


@pytest.mark.parametrize(
    "text", ["50% de plus", "a < b and c > d", "5%de", "in 2017", "it &apos;s"]
)
def test_ordinary_text_is_not_a_literal(text):
    assert slots.find_literals(text, is_known=bool) == []


def test_training_pairs_get_slots_only_for_what_both_sides_have():
    pair = "Open {0} or {1} in Calc", "Ouvrez {0} dans Calc"
    made = [slots.hide_in_pair(pair, random.Random(seed)) for seed in range(100)]
    for source, target in made:
        assert source[5] == target[7] and source[5] in slots.SLOTS and "{1}" in source
        assert source[-1] == target[-1]
    assert 0 < sum("Calc" not in source for source, _ in made) < 30


def test_only_a_long_line_is_translated_sentence_by_sentence():
    sentences = ["The cat sat.", "Mr. Smith left!", "The mat, and the other cat, sat on them."]
    line = " ".join(sentences)
    assert copied(codec().segments(line)) == [line]
    assert copied(codec(usual=10).segments(line)) == sentences


def test_chinese_is_cut_and_joined_without_spaces():
    sentences = ["他说：“好。”", "我们走吧！"]
    assert paragraphs.sentences("".join(sentences)) == sentences
    assert paragraphs.join(sentences) == "".join(sentences)


def test_a_summarizer_reads_the_start_of_a_long_line_and_need_not_repeat_its_literals():
    summarizer = Codec(CODES, VOCABULARY, TextSettings(4, 6, summarizes=True))
    (segment,) = summarizer.segments("{0} cat sat. The cat left.")
    whole = codec().segment("{0} cat sat. The cat left.").pieces
    assert (segment.pieces, segment.unread) == (whole[:6], len(whole) - 6)
    assert segment.text_of(["▁cat"]) == "cat"


@pytest.mark.parametrize(
    "literal", ["55555", '<a alt="Save. Click, now" href="x y">', "www.a.org/x,y"]
)
@given(st.integers(1, 30), st.sampled_from([" ", ", ", " cat. "]))
def test_a_cut_never_falls_inside_a_literal(literal, count, gap):
    segments = codec(usual=5, longest=9).segments(gap.join([literal] * count))
    assert [text for segment in segments for text in segment.hidden.values()] == [literal] * count


def test_a_no_break_space_in_a_source_is_a_space():
    assert codec().segments("The\u00a0cat \u202f!") == codec().segments("The cat !")


def test_a_literal_is_hidden_whole_even_if_another_begins_it():
    hidden = dict(zip(slots.SLOTS, ["12345", "123456", "http://a.b", "http://a.b/c"], strict=False))
    text = "http://a.b/c 9123456 123456 http://a.b 12345"
    assert slots.hide(text, hidden) == "{3} 9123456 {1} {2} {0}".format(*slots.SLOTS)
    assert slots.restore(slots.hide(text, hidden), hidden, keep_all=True) == text
