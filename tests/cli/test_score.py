import gzip
import json
import subprocess
import sys

import pytest
import sacrebleu

REFERENCE = ["The cat sat on the mat.", "Dogs were running in the park, barking."] * 20
DRAFT = ["the cat is on a mat.", "A dog runs in the park, barking."] * 19 + ["", "Dogs bark."]
FINAL = ["The cat sat on a mat.", "Dogs were running in the park."] * 20


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in {"ref": REFERENCE, "draft": DRAFT, "final": FINAL}.items():
        write(name, lines)


def write(name, lines):
    with open(name, "w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


@pytest.fixture
def records(command):
    def run(flags):
        result = command("score", "--json", *flags.split())
        assert (result.status, result.err) == (0, "")
        return json.loads(result.out)

    return run


def test_the_default_is_sacrebleus_default(records):
    bleu = sacrebleu.BLEU()
    score = bleu.corpus_score(DRAFT, [REFERENCE]).score
    assert records("--ref ref --hyp draft") == [
        {
            "file": "draft",
            "bleu": round(score, 2),
            "signatures": {"bleu": str(bleu.get_signature())},
        }
    ]


def test_flags_reach_the_metrics(records):
    flags = "--hyp draft --ref ref --ref final --metric bleu chrf rouge --digits 6"
    (plain,) = records(flags)
    (record,) = records(f"{flags} --tokenize none --lowercase --stem")
    for name, metric in {
        "bleu": sacrebleu.BLEU(tokenize="none", lowercase=True),
        "chrf": sacrebleu.CHRF(lowercase=True),
    }.items():
        assert record[name] == round(metric.corpus_score(DRAFT, [REFERENCE, FINAL]).score, 6)
    for kind in ("rouge1", "rouge2", "rougeL"):
        assert list(record[kind]) == ["precision", "recall", "f1"]
    assert record["rouge1"]["f1"] > plain["rouge1"]["f1"]
    assert record["signatures"]["rouge"].startswith("nrefs:2|case:lc|tok:unicode|stem:porter")


def test_systems_are_compared_with_the_first(records):
    draft, final, again = records("--ref ref --hyp draft final draft --metric bleu rouge")
    assert "differences" not in draft
    low, high = draft["intervals"]["rouge2"]["recall"]
    assert low < draft["rouge2"]["recall"] < high
    gain = final["differences"]["bleu"]
    assert gain["value"] == pytest.approx(final["bleu"] - draft["bleu"], abs=0.011)
    assert 0 < gain["interval"][0] < gain["value"] < gain["interval"][1]
    assert gain["p_value"] < 0.01
    assert again["differences"]["rougeL"]["f1"] == {"value": 0, "interval": [0, 0], "p_value": 1}


def test_the_seed_decides_the_resamples(records):
    first, same, other = (
        records(f"--ref ref --hyp draft final --resamples 50 --seed {seed}")[0]
        for seed in (1, 1, 2)
    )
    assert first == same and first["intervals"] != other["intervals"]
    assert other["signatures"]["bleu"].endswith("|bs:50|seed:2")


def test_the_table_shows_the_same_figures(command, records):
    flags = "--ref ref --hyp draft final --metric chrf rouge --resamples 50"
    _, final = records(flags)
    table = command("score", *flags.split()).out
    (row,) = [line for line in table.splitlines() if line.startswith("ROUGE-L F1  final")]
    rouge, difference = final["rougeL"], final["differences"]["rougeL"]["f1"]
    assert [float(cell) for cell in row.split()[3:] if cell != "to"] == [
        *(rouge[part] for part in ("f1", "precision", "recall")),
        *final["intervals"]["rougeL"]["f1"],
        difference["value"],
        *difference["interval"],
        round(difference["p_value"], 4),
    ]
    assert all(signature in table for signature in final["signatures"].values())


def test_the_way_a_file_was_saved_does_not_change_its_score(records, tmp_path):
    text = "\ufeff" + "\r\n".join(DRAFT).replace(" on ", "\u2028on ")
    (tmp_path / "saved.gz").write_bytes(gzip.compress(text.encode()))
    plain, saved = records("--ref ref --hyp draft saved.gz --metric bleu chrf --resamples 1")
    assert (plain["bleu"], plain["chrf"]) == (saved["bleu"], saved["chrf"])


def test_blank_lines_at_the_end_count_only_opposite_text(records):
    write("padded", [*DRAFT, "", " "])
    write("silent", [*DRAFT[:-1], ""])

    def rouge(files):
        return records(f"{files} --metric rouge")[0]["rouge1"]["f1"]

    assert rouge("--ref ref --hyp padded") == rouge("--ref ref --hyp draft")
    whole = rouge("--ref draft --hyp draft")
    assert rouge("--ref padded --hyp padded") == whole > rouge("--ref padded --hyp silent")


@pytest.mark.parametrize("flags", ["--ref ref --hyp final bad", "--ref ref bad --hyp final"])
@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "bad has no text"),
        (b"\n" * 40, "bad has no text"),
        (b"a\n" * 39, "bad has 39 lines and ref has 40"),
        (b"\n" + b"a\n" * 40, "bad has 41 lines and ref has 40"),
        (b'{"output": "a"}\n' * 40, "bad is JSON"),
        (b"[\n" + b'"a",\n' * 37 + b'"a"\n]\n', "bad is JSON"),
        (b"PK\x03\x04\x00\x80\n" * 40, "is not utf-8 text"),
        (b"INFO | loading\n" * 38 + b"S-0\ta\nH-0\t-0.53125\tb\n", "bad is a fairseq log"),
        (b"T-7\ta\n" * 40, "bad is a fairseq log"),
        (b"0 ||| a ||| lm: -1 ||| -1\n" * 40, "bad is an n-best list"),
        (b'<seg id="1">a</seg>\n' * 40, "bad is XML or SGML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_gets_an_error_and_no_score(refusal, tmp_path, flags, content, message):
    (tmp_path / "bad").write_bytes(content)
    assert message in refusal("score", *flags.split())


@pytest.mark.parametrize(
    "line", ["T-34 tanks", "H-1 -2 is odd", "[1]", '"Yes"', '{name} said "no"', "<unk> a"]
)
def test_sentences_that_resemble_other_formats_are_scored(records, line):
    write("odd", [line])
    assert records("--ref odd --hyp odd --metric chrf")[0]["chrf"] == 100


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--ref ref --hyp missing", "cannot read missing"),
        ("--ref . --hyp draft", "cannot read ."),
        ("--ref - --hyp -", "only one of the files"),
        ("--ref ref --hyp draft --stem", "add --metric rouge"),
    ],
)
def test_wrong_arguments_are_refused(refusal, flags, message):
    assert message in refusal("score", *flags.split())


@pytest.mark.parametrize(
    "line, flags, warning",
    [
        ("the c@@ at sat", "", "subwords"),
        ("the cat sat .", "", "--tokenize none"),
        ("the cat sat .", "--tokenize none", None),
        ("猫坐在垫子上。", "", "--tokenize zh"),
        ("猫坐在垫子上。", "--tokenize zh", None),
        ("猫坐在垫子上。", "--metric rouge", None),
        ("猫 坐在 垫子 上", "--tokenize none", None),
        ("the cat sat", "--hyp text", "unreliable"),
    ],
)
def test_a_score_that_may_mislead_comes_with_a_warning(command, line, flags, warning):
    write("text", [line])
    result = command("score", "--ref", "text", "--hyp", "text", *flags.split())
    assert result.status == 0 and result.out
    assert warning in result.err if warning else not result.err


@pytest.mark.parametrize(
    "metric, unwanted", [("bleu", {"torch", "fairseq", "nltk"}), ("rouge", {"torch", "fairseq"})]
)
def test_standard_input_is_scored_without_slow_imports(metric, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "fairseq_delib", "score"]
    command += ["--ref", "ref", "--hyp", "-", "--metric", metric]
    result = subprocess.run(
        command, input="\n".join(REFERENCE), capture_output=True, text=True, check=True
    )
    assert "100.00" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported and not imported & unwanted


def test_moses_escapes_are_scored_only_as_tokenised_text(command, refusal, tmp_path):
    escaped, stray = tmp_path / "escaped", tmp_path / "stray"
    escaped.write_text("l&apos; homme est ici .\nun chien court vite .\n")
    stray.write_text("L&apos;homme est ici.\nC'est un chien.\n")
    assert "--tokenize none" in refusal("score", "--ref", escaped, "--hyp", stray)
    assert command("score", "--ref", escaped, "--hyp", stray, "--tokenize", "none").status == 0
    assert command("score", "--ref", stray, "--hyp", stray).status == 0
