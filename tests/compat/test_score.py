import io
import subprocess
import sys

import pytest
import sacrebleu
from fairseq.scoring.bleu import SacrebleuConfig, SacrebleuScorer

REFERENCES = ["The cat sat on the mat", "Été comme hiver , il pleut ici"]
HYPOTHESES = ["The cat sat on a mat", "Été comme hiver , il neige"]
MODES = [[], ["--sacrebleu"], ["--sentence-bleu"], ["--sacrebleu", "--sentence-bleu"]]
each_mode = pytest.mark.parametrize("mode", MODES, ids=" ".join)


def encoded(lines):
    return "".join(f"{line}\n" for line in lines).encode()


@pytest.fixture
def score(stock_command, tmp_path, monkeypatch, capsys):
    """The result lines for the bytes of two files."""
    monkeypatch.chdir(tmp_path)

    def run(hypotheses, references, *flags):
        (tmp_path / "sys").write_bytes(hypotheses)
        (tmp_path / "ref").write_bytes(references)
        stock_command("score", "--sys", "sys", "--ref", "ref", *flags)
        return capsys.readouterr().out.splitlines()[1:]

    return run


def test_default_mode_counts_ngrams_over_the_corpus(score):
    # 10 of 12 words, 7 of 10 bigrams, 5 of 8 trigrams and 3 of 6 four-grams match.
    assert score(encoded(HYPOTHESES), encoded(REFERENCES)) == [
        "BLEU4 = 60.12, 83.3/70.0/62.5/50.0 (BP=0.920, ratio=0.923, syslen=12, reflen=13)"
    ]


def test_sacrebleu_mode_agrees_with_sacrebleu(score):
    expected = sacrebleu.corpus_bleu(HYPOTHESES, [REFERENCES]).format()
    assert score(encoded(HYPOTHESES), encoded(REFERENCES), "--sacrebleu") == [expected]


def test_sentence_mode_scores_each_line_alone_with_smoothing(score):
    assert score(b"a b\nc d\n", b"a b\nc e\n", "--sentence-bleu", "--order", 2) == [
        "0 BLEU2 = 100.00, 100.0/100.0 (BP=1.000, ratio=1.000, syslen=2, reflen=2)",
        "1 BLEU2 = 50.00, 50.0/50.0 (BP=1.000, ratio=1.000, syslen=2, reflen=2)",
    ]


@each_mode
def test_case_counts_unless_it_is_ignored(score, mode):
    shouted, references = encoded(map(str.upper, REFERENCES)), encoded(REFERENCES)
    assert not any("= 100.00" in line for line in score(shouted, references, *mode))
    assert "= 100.00" in score(shouted, references, *mode, "--ignore-case")[-1]


@each_mode
def test_bom_cr_and_other_separators_change_nothing(score, mode):
    odd = "\N{BYTE ORDER MARK}The cat\rsat on a mat\r\nÉté comme\u2028hiver , il neige".encode()
    references = encoded(REFERENCES)
    assert score(odd, references, *mode) == score(encoded(HYPOTHESES), references, *mode)


@each_mode
def test_hypotheses_can_come_from_standard_input(score, mode, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(encoded(HYPOTHESES))))
    piped = score(b"", encoded(REFERENCES), *mode, "--sys", "-")
    assert piped == score(encoded(HYPOTHESES), encoded(REFERENCES), *mode)


@each_mode
def test_blank_translations_score_zero(score, mode):
    assert "= 0.00" in score(b"\n\n", encoded(REFERENCES), *mode)[-1]


@pytest.mark.parametrize(
    ("hypotheses", "references", "flags", "message"),
    [
        (b"a\nb\n", b"a\nb\nc\n", [], "sys has 2 lines, but ref has 3"),
        (b"a\nb\n", b"a\n", ["--sacrebleu"], "sys has 2 lines, but ref has 1"),
        (b"", b"a\n", [], "sys is empty"),
        (b"a\n", b"\n", [], "ref is empty"),
        (b"a\n\xe9\n", b"a\nb\n", [], "sys is not UTF-8, at line 2"),
        (b"a\n", b"a\n", ["--order", 5], "--order must be from 1 to 4"),
    ],
)
def test_unusable_input_is_refused(score, hypotheses, references, flags, message):
    with pytest.raises(ValueError, match=message):
        score(hypotheses, references, *flags)


def test_missing_file_is_one_line_also_under_python_dash_m(tmp_path):
    command = [sys.executable, "-m", "fairseq_cli.score", "--ref", "absent"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, input="")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "error: absent: No such file or directory\n"


def test_a_moses_escape_counts_as_the_character_that_it_stands_for(stock_command, tmp_path, capsys):
    plain = ["l' eau d' ici est [ froide ] ce soir", "l' air d' ici est [ chaud ] ce soir"]
    escaped = [x.replace("'", "&apos;").replace("[", "&#91;").replace("]", "&#93;") for x in plain]
    expected = sacrebleu.corpus_bleu(plain[:1], [plain[1:]])
    for name, line in zip(("sys", "ref"), escaped, strict=True):
        (tmp_path / name).write_text(line)
    stock_command("score", "--sacrebleu", "--sys", tmp_path / "sys", "--ref", tmp_path / "ref")
    assert expected.format() in capsys.readouterr().out

    scorer = SacrebleuScorer(SacrebleuConfig())
    scorer.add_string(escaped[1], escaped[0])
    assert scorer.score() == pytest.approx(expected.score)
