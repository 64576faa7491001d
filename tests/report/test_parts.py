import numpy as np
import pytest
import sacrebleu
import toy_text
from hypothesis import given
from hypothesis import strategies as st

from fairseq_delib.evaluation.sacre import Bleu
from fairseq_delib.evaluation.significance import Difference
from fairseq_delib.report import plots
from fairseq_delib.report.edits import compare
from fairseq_delib.report.scores import Group, Row, Scoring
from fairseq_delib.report.systems import System
from fairseq_delib.report.vectors import project, read_phrases
from fairseq_delib.report.verdict import judge
from fairseq_delib.text.files import clean

LINES = st.one_of(st.text(), st.text("ab '.\u00a0河é\u0301😀\u200d")).map(clean)


@given(LINES, LINES)
def test_edits_lose_no_text_and_miss_no_change(draft, final):
    edits = compare(draft, final)
    assert ("".join(edits.draft), "".join(edits.final)) == (draft, final)
    assert bool(edits.words) == (draft != final)
    kept = ["".join("".join(runs[::2]).split()) for runs in (edits.draft, edits.final)]
    assert kept[0] == kept[1]


@pytest.mark.parametrize(
    ("draft", "final", "removed", "added"),
    [
        ("Le chat dort.", "Le gros chat dort !", ["."], ["gros", "!"]),
        ("我喜欢猫。", "我喜欢狗。", ["猫"], ["狗"]),
        ("Oui !", "Oui\u00a0!", ["!"], ["\u00a0!"]),
    ],
)
def test_only_the_changed_words_are_marked(draft, final, removed, added):
    edits = compare(draft, final)
    assert (edits.draft[1::2], edits.final[1::2]) == (removed, added)


@pytest.mark.parametrize(
    ("intervals", "outcome", "beam_explains_gain"),
    [
        ({"draft": (1, 2), "alone": (0.5, 1)}, "better", False),
        ({"draft": (1, 2), "alone": (-1, 1)}, "unclear", True),
        ({"draft": (1, 2), "alone": (-2, -1)}, "worse", True),
        ({"draft": (0, 0)}, "unclear", False),
        ({"draft": (1, 2)}, "better", False),
    ],
)
def test_a_wider_beam_earns_the_second_pass_no_credit(intervals, outcome, beam_explains_gain):
    row = Row("BLEU", {}, {role: Difference(0, ends, 1) for role, ends in intervals.items()})
    verdict = judge(row, sentences=1000)
    assert (verdict.outcome, verdict.beam_explains_gain) == (outcome, beam_explains_gain)


def test_groups_share_out_the_sentences_and_have_sacrebleus_scores():
    references = [target for _, target in toy_text.pairs(200)]
    outputs = [line.replace("chat", "chien") for line in references]
    values = np.array([np.nan, *np.random.default_rng(0).geometric(0.4, 199)])
    system = System("final", "", "", outputs, 0)
    groups = Scoring("bleu", Bleu(), [system], [references]).by(values)
    assert len(groups) > 2 and sum(group.size for group in groups) == 199
    for group in groups:
        members = np.flatnonzero((group.low <= values) & (values <= group.high))
        hypotheses, truths = ([lines[n] for n in members] for lines in (outputs, references))
        assert group.size == len(members)
        expected = sacrebleu.corpus_bleu(hypotheses, [truths]).score
        assert group.scores["final"] == pytest.approx(expected)


@pytest.mark.parametrize("scores", [(0.0, 0.0), (40.01, 40.02)])
def test_a_plot_shows_no_negative_score_and_does_not_magnify_noise(scores, monkeypatch):
    monkeypatch.setattr(plots, "_finish", lambda axes, _: axes.get_ylim())
    groups = [Group(1, 2, 20, {"final": score}) for score in scores]
    low, high = plots.by_group(groups, [System("final", "", "", [], 0)], "BLEU", "length")
    assert 0 <= low <= min(scores) and high >= max(*scores, low + 1)


def test_pca_keeps_the_distances_of_points_in_a_plane():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(9, 2)) @ rng.normal(size=(2, 30)) + rng.normal(size=30)
    points, shares = project(vectors)
    distances = [np.linalg.norm(each[:, None] - each, axis=2) for each in (points, vectors)]
    np.testing.assert_allclose(*distances, atol=1e-9)
    assert shares.sum() == pytest.approx(1) and shares[0] >= shares[1]


def test_blank_lines_part_the_groups_of_phrases(tmp_path):
    (tmp_path / "phrases").write_text("\r\na\r\nb\r\n \r\n\r\nc", encoding="utf-8-sig")
    phrases = read_phrases(str(tmp_path / "phrases"), "utf-8")
    assert [(each.text, each.group) for each in phrases] == [("a", 0), ("b", 0), ("c", 1)]
