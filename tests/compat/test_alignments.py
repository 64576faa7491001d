"""`--replace-unk`, through fairseq-generate."""

import re

import pytest
import stock
import toys

SOURCES = ["w1 Zürich w2@@ w3", "Oslo", "w4 w5 w6 w7 Li@@ ma"]


@pytest.fixture
def generate(tmp_path, capsys):
    """Decodes with a model that writes nothing but <unk>, and returns each kind of line."""
    for language in ("en", "fr"):
        toys.dictionary().save(str(tmp_path / f"dict.{language}.txt"))
        (tmp_path / f"test.en-fr.{language}").write_text("\n".join(SOURCES) + "\n", "utf-8")
    model = toys.save(toys.model("delib_rnnsearch"), tmp_path / "model.pt")

    def run(*flags):
        options = "--user-dir fairseq_delib --task deliberation --dataset-impl raw --no-compile"
        options += " --unkpen -100 --min-len 3 --max-len-b 3 --num-workers 0 -s en -t fr"
        stock.run("generate", tmp_path, "--path", model, *options.split(), *flags)
        lines = sorted(re.findall(r"^([AH])-(\d)\t(?:.*\t)?(.*)", capsys.readouterr().out, re.M))
        return {kind: [text for its, _, text in lines if its == kind] for kind in "AH"}

    return run


def test_each_unknown_word_becomes_the_source_word_that_it_is_aligned_with(generate, tmp_path):
    plain = generate("--print-alignment")
    assert plain["H"] == ["<unk> <unk> <unk>"] * 3
    expected = [
        " ".join(source.split()[int(pair.split("-")[0])] for pair in pairs.split())
        for source, pairs in zip(SOURCES, plain["A"], strict=True)
    ]
    assert generate("--replace-unk")["H"] == expected
    assert generate("--replace-unk", "--print-alignment", "soft")["H"] == expected
    joined = [f"{text} ".replace("@@ ", "").strip() for text in expected]
    assert generate("--replace-unk", "--post-process")["H"] == joined
    (tmp_path / "words").write_text("Oslo Christiania\n")
    assert generate("--replace-unk", tmp_path / "words")["H"][1] == " ".join(["Christiania"] * 3)


@pytest.mark.parametrize("flags", [["--replace-unk"], ["--print-alignment", "soft"]])
def test_fairseq_interactive_names_the_command_that_can(flags, tmp_path):
    with pytest.raises(ValueError, match="only in fairseq-generate"):
        stock.run("interactive", tmp_path, "--path", "model.pt", *flags)
