import math
import shutil
from argparse import Namespace
from types import SimpleNamespace

import pytest
import stock
import stock_text
import torch
import toys
from fairseq.data import Dictionary
from fairseq.models.transformer import TransformerModel
from torch.testing import assert_close

import fairseq_delib
from fairseq_delib.checkpoints import Checkpoint
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask

RAW = [stock_text.sentences(words, 150) for words in (stock_text.ENGLISH, stock_text.FRENCH)]
LANGUAGES, TEST = ("en", "fr"), RAW[0][:12]
MOSES = ["--tokenizer", "moses"]
PLAIN_MOSES = [*MOSES, "--moses-no-escape", "--moses-no-dash-splits"]


def tokenised(**options):
    return [stock_text.moses(lines, x, **options) for lines, x in zip(RAW, LANGUAGES, strict=True)]


def binarised(folder, sides, flags, joined=False):
    """`flags` are fairseq-interactive's for this text."""
    for language, lines in zip(LANGUAGES, sides, strict=True):
        (folder / f"train.{language}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    options = ["--trainpref", folder / "train", "--destdir", folder / "bin"]
    stock.run("preprocess", "-s", "en", "-t", "fr", *options, *["--joined-dictionary"] * joined)
    dictionaries = [Dictionary.load(f"{folder}/bin/dict.{x}.txt") for x in LANGUAGES]
    task = DeliberationTask(DeliberationConfig(), *dictionaries)
    return SimpleNamespace(bin=folder / "bin", flags=flags, task=task, joined=joined)


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    made, new = {}, lambda: tmp_path_factory.mktemp("corpus")

    model = stock_text.learn_model(sum(RAW, []), new() / "spm.model")
    flags = ["--bpe", "sentencepiece", "--sentencepiece-model", model]
    sides = [stock_text.apply_model(lines, model) for lines in RAW]
    made["sentencepiece"] = binarised(new(), sides, flags, joined=True)

    sides = tokenised(aggressive_dash_splits=True)
    codes = stock_text.learn_codes(sum(sides, []), new() / "codes")
    flags = [*MOSES, "--bpe", "subword_nmt", "--bpe-codes", codes]
    made["moses bpe"] = binarised(new(), [stock_text.apply_codes(x, codes) for x in sides], flags)

    codes = [stock_text.learn_codes(lines, new() / "codes", merges=50) for lines in RAW]
    flags = ["--bpe", "subword_nmt", "--bpe-codes", codes[0]]
    made["two codes"] = binarised(new(), list(map(stock_text.apply_codes, RAW, codes)), flags)
    made["two codes"].more_flags = [codes[1]]

    sides = [[line.lower() for line in lines] for lines in tokenised(escape=False)]
    made["lower-case words"] = binarised(new(), sides, PLAIN_MOSES)
    made["lower-case words"].more_flags = ["--lowercase"]
    return made


def flags_of(corpus):
    return [*corpus.flags, *getattr(corpus, "more_flags", [])]


def stock_checkpoint(corpus, path, seed=0, updates=1, **options):
    torch.manual_seed(seed)
    options = {**toys.TRANSFORMER, "share_all_embeddings": corpus.joined, **options}
    args = Namespace(arch="transformer", _name="transformer", **options)
    model = TransformerModel.build_model(args, corpus.task)
    for layer in model.decoder.layers:  # So that the output depends on the source.
        layer.encoder_attn.out_proj.weight.data *= 8
    for index, symbol in enumerate(corpus.task.target_dictionary.symbols):
        if symbol in ("<s>", "<unk>") or symbol.startswith("madeupword"):
            model.decoder.output_projection.weight.data[index] = 0  # No trained model writes these.
    toys.save(model, path, args, {"_name": "translation", "data": str(corpus.bin)})
    state = torch.load(path)
    state["optimizer_history"][-1]["num_updates"] = updates
    torch.save(state, path)
    return path


@pytest.fixture
def pack(corpora, tmp_path):
    """The arguments that pack a new stock Transformer, or `checkpoints`, into tmp_path/out."""

    def arguments(name, flags=None, checkpoints=None, data=None):
        corpus = corpora[name]
        checkpoints = checkpoints or [stock_checkpoint(corpus, tmp_path / "stock.pt")]
        places = ["--data", data or corpus.bin, "--out", tmp_path / "out", "--max-len-b", 9]
        return ["pack", *checkpoints, *places, *(flags_of(corpus) if flags is None else flags)]

    return arguments


@pytest.mark.parametrize("name", ["sentencepiece", "moses bpe", "two codes", "lower-case words"])
def test_a_packed_transformer_translates_as_fairseq_interactive(
    name, corpora, pack, command, tmp_path, capfd
):
    assert command(*pack(name)).status == 0
    (tmp_path / "out").rename(tmp_path / "moved")
    *results, blank = fairseq_delib.load(tmp_path / "moved").deliberate([*TEST, ""])

    lines = [line.lower() if name.startswith("lower") else line for line in TEST]
    (tmp_path / "input").write_text("\n".join(lines) + "\n", encoding="utf-8")
    options = ["--path", tmp_path / "stock.pt", "--input", tmp_path / "input", "--max-len-b", 9]
    options += ["-s", "en", "-t", "fr", "--buffer-size", 20, "--batch-size", 20]
    stock.run("interactive", corpora[name].bin, *options, *corpora[name].flags)
    rows = [row.split("\t") for row in capfd.readouterr().out.splitlines() if row[:2] == "D-"]
    assert [x.output for x in results] == [" ".join(row[2].split()) for row in rows]
    scores = [float(row[1]) * math.log(2) for row in rows]
    assert [x.score for x in results] == pytest.approx(scores, abs=1e-4)
    assert len({x.output for x in results}) > 2 and blank.output == ""


def test_two_pass_checkpoints_are_averaged(corpora, pack, command, tmp_path):
    members = [toys.model("delib_rnnsearch", corpora["moses bpe"].task, seed) for seed in (0, 1)]
    paths = [toys.save(model, tmp_path / f"{n}.pt") for n, model in enumerate(members)]
    assert command(*pack("moses bpe", checkpoints=paths), "--beam", 1).status == 0
    weights = Checkpoint.read(tmp_path / "out/model.pt").weights
    for name, weight in members[0].named_parameters():
        assert_close(weights[name], (weight + members[1].get_parameter(name)) / 2)
    (result,) = fairseq_delib.load(tmp_path / "out").deliberate(["The cat 😀 sees {0} </s>."])
    assert all(x in text for x in ("😀", "{0}", "</s>") for text in (result.draft, result.output))


@pytest.mark.parametrize("whole_data", [True, False], ids=["data", "dictionaries"])
def test_settings_that_do_not_fit_are_named(whole_data, corpora, pack, refusal, command, tmp_path):
    codes, other = corpora["moses bpe"].flags[2:], corpora["two codes"].flags
    lower = [*PLAIN_MOSES, "--lowercase"]
    cases = [
        ("sentencepiece", [], "give its --sentencepiece-model"),
        ("sentencepiece", [*corpora["sentencepiece"].flags, *MOSES], "leave out --tokenizer"),
        ("moses bpe", MOSES, "give its --bpe-codes"),
        ("moses bpe", [*MOSES, *other], "this --bpe-codes cannot make"),
        ("moses bpe", codes, "add --tokenizer moses"),
        ("moses bpe", [*MOSES, *codes, "--lowercase"], "leave out --lowercase"),
        ("two codes", other, "the target text"),
        ("lower-case words", PLAIN_MOSES, "add --lowercase"),
        ("lower-case words", [*lower, "source"], "--lowercase target"),
        ("lower-case words", lower[:2] + lower[3:], "with --moses-no-escape"),
        ("lower-case words", lower[:3] + lower[4:], "with --moses-no-dash-splits"),
    ]
    if whole_data:
        larger = stock_text.learn_codes(sum(tokenised(), []), tmp_path / "more", merges=60)
        cases += [
            ("moses bpe", [*MOSES, "--bpe-codes", larger], "this --bpe-codes"),
            ("moses bpe", [*MOSES, *codes, "--moses-langs", "en", "en"], "rules for 'en'"),
        ]
    checkpoints = {x: stock_checkpoint(corpora[x], tmp_path / f"{x}.pt") for x in corpora}
    for name, flags, message in cases:
        data = corpora[name].bin
        if not whole_data:
            without = shutil.ignore_patterns("train.*")
            data = shutil.copytree(data, tmp_path / name, ignore=without, dirs_exist_ok=True)
        arguments = [*pack(name, flags, [checkpoints[name]], data), "-s", "en", "-t", "fr"]
        assert message in refusal(*arguments)
        assert not (tmp_path / "out").exists()
    assert command(*arguments, "--unchecked").status == 0


def test_another_dictionary_of_the_same_size_is_named(corpora, pack, refusal, tmp_path):
    corpus = corpora["lower-case words"]
    data = shutil.copytree(corpus.bin, tmp_path / "bin")
    first, second, *rest = (data / "dict.fr.txt").read_text(encoding="utf-8").splitlines(True)
    (data / "dict.fr.txt").write_text("".join([second, first, *rest]), encoding="utf-8")
    ours = toys.save(toys.model("rnnsearch", corpus.task), tmp_path / "ours.pt")
    for checkpoints in ([ours], None):
        arguments = pack("lower-case words", checkpoints=checkpoints, data=data)
        assert "another target dictionary" in refusal(*arguments, "--unchecked")


def test_a_trained_model_that_is_sure_and_wrong_has_other_data(corpora, pack, refusal, tmp_path):
    path = stock_checkpoint(corpora["moses bpe"], tmp_path / "other.pt", updates=1000)
    state = torch.load(path)
    state["model"]["decoder.output_projection.weight"] *= 5
    torch.save(state, path)
    assert "does not know the text" in refusal(*pack("moses bpe", checkpoints=[path]))


def test_checkpoints_that_cannot_be_packed_are_named(corpora, pack, refusal, tmp_path):
    corpus = corpora["moses bpe"]
    plain = stock_checkpoint(corpus, tmp_path / "plain.pt")
    heads = stock_checkpoint(corpus, tmp_path / "heads.pt", encoder_attention_heads=1)
    normed = stock_checkpoint(corpus, tmp_path / "normed.pt", layernorm_embedding=True)
    lstm = toys.save(torch.nn.Linear(1, 1), tmp_path / "lstm.pt", Namespace(arch="lstm"))
    diverged = toys.model("rnnsearch", corpus.task)
    next(diverged.parameters()).data[0] = torch.nan
    for checkpoints, message in (
        ([plain, heads], "differ in --encoder-attention-heads"),
        ([normed], "normed.pt: it was trained with --layernorm-embedding"),
        ([lstm], "lstm, is neither ours nor"),
        ([toys.save(diverged, tmp_path / "nan.pt")], "NaN"),
    ):
        assert message in refusal(*pack("moses bpe", checkpoints=checkpoints))


def test_a_wrong_kind_of_subword_file_is_named(corpora, pack, refusal):
    model, codes = corpora["sentencepiece"].flags[-1], corpora["moses bpe"].flags[-1]
    assert "not a subword-nmt codes file" in refusal(*pack("moses bpe", ["--bpe-codes", model]))
    assert "not a SentencePiece" in refusal(*pack("moses bpe", ["--sentencepiece-model", codes]))
    assert "needs --bpe-codes" in refusal(*pack("moses bpe", ["--bpe", "subword_nmt"]))


def test_the_folder_appears_whole_and_never_replaces_a_model(
    pack, command, refusal, tmp_path, monkeypatch
):
    def fill_the_disk(*_):
        raise OSError("No space left on device")

    arguments = pack("two codes")
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "write", fill_the_disk)
        assert "No space" in refusal(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["stock.pt"]
    (tmp_path / "out").mkdir()
    assert command(*arguments).status == 0
    assert "exists already" in refusal(*arguments)

    shutil.copyfile(tmp_path / "out/subwords.src", tmp_path / "out/subwords.tgt")
    with pytest.raises(fairseq_delib.InputError, match="subwords.tgt is not the one"):
        fairseq_delib.load(tmp_path / "out")


def test_an_average_keeps_its_direction(corpora, pack, command, refusal, tmp_path):
    """One dictionary serves both sides, and the data's files are named for the other direction."""
    path, mean = stock_checkpoint(corpora["sentencepiece"], tmp_path / "a.pt"), tmp_path / "mean.pt"
    state = torch.load(path)
    state["cfg"]["task"] |= {"source_lang": "fr", "target_lang": "en"}
    torch.save(state, path)
    assert command("average", path, "-o", mean).status == 0
    arguments = pack("sentencepiece", checkpoints=[mean])
    assert "translates fr into en: leave out" in refusal(*arguments, "-s", "en", "-t", "fr")
    assert "translates fr into en" in command(*arguments).err
