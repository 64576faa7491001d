"""A model from a stranger runs no code, and what is wrong with it is named."""

import json
import os
import shutil
from pathlib import Path

import pytest
import stock
import torch

import fairseq_delib
from fairseq_delib.checkpoints import Checkpoint

MODEL = Path(__file__).parents[1] / "formats/1/recurrent"
LANGUAGES = ["-s", "src", "-t", "tgt"]


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "input").write_text("Red cat.\n")
    return shutil.copytree(MODEL, tmp_path / "model")


@pytest.fixture
def commands(folder, tmp_path):
    weights = folder / "model.pt"
    return {
        "translate": ["translate", folder, "-i", tmp_path / "input"],
        "average": ["average", weights, weights, "-o", tmp_path / "mean.pt"],
        "pack": ["pack", weights, "--data", folder, *LANGUAGES, "--out", tmp_path / "packed",
                 "--unchecked"],
    }  # fmt: skip


def edit_weights(folder, edit):
    state = torch.load(folder / "model.pt")
    edit(state)
    torch.save(state, folder / "model.pt")


def set_settings(folder, **settings):
    edit_weights(folder, lambda state: vars(state["cfg"]["model"]).update(settings))


def interactive(folder):
    options = ["--path", folder / "model.pt", "--input", folder.parent / "input", "--no-compile"]
    plugin = ["--user-dir", "fairseq_delib", "--task", "deliberation"]
    stock.run("interactive", folder, *plugin, *LANGUAGES, *options, "--max-len-b", 5)


def assert_refused_everywhere(message, folder, commands, refusal):
    for arguments in commands.values():
        assert message in refusal(*arguments)
    with pytest.raises(fairseq_delib.InputError, match=message):
        fairseq_delib.load(folder)
    with pytest.raises(ValueError, match=message):
        interactive(folder)


@pytest.mark.filterwarnings("ignore:Environment variable TORCH_FORCE")
@pytest.mark.parametrize("variable", ["UNRELATED", "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"])
def test_a_pickle_does_not_run(variable, folder, commands, refusal, tmp_path, monkeypatch):
    edit_weights(folder, lambda state: state.update(extra=MakesFolder(tmp_path / "trace")))
    monkeypatch.setenv(variable, "1")
    assert_refused_everywhere("model.pt is not loaded: it holds a", folder, commands, refusal)
    assert not (tmp_path / "trace").exists()


@pytest.mark.parametrize(
    "edit",
    [
        lambda state: state["cfg"].update(task={"_name": "deliberation", "data": "${env:HOME}"}),
        lambda state: state["cfg"].update(a="$", b=["${a}{env:HOME}"]),
        lambda state: setattr(state["cfg"]["model"], "source_order", "${env:HOME}"),
        lambda state: vars(state.setdefault("args", state["cfg"]["model"])).update(x="${env:HOME}"),
    ],
    ids=["task", "in two steps", "model", "older form"],
)
def test_a_setting_cannot_read_the_environment(edit, folder, commands, refusal):
    edit_weights(folder, edit)
    assert_refused_everywhere("could read this machine's environment", folder, commands, refusal)


def test_saved_paths_are_not_opened_or_imported(folder, commands, command, tmp_path):
    plugin = tmp_path / "saved_plugin"
    plugin.mkdir()
    (plugin / "__init__.py").write_text(f"import os; os.mkdir({str(tmp_path / 'trace')!r})")
    (folder / "__init__.py").write_text((plugin / "__init__.py").read_text())
    set_settings(folder, user_dir=str(plugin), warm_start=str(tmp_path / "absent.pt"))
    edit_weights(folder, lambda state: state["cfg"].update(common={"user_dir": str(plugin)}))
    interactive(folder)
    assert [command(*arguments).status for arguments in commands.values()] == [0, 0, 0]
    assert not (tmp_path / "trace").exists()
    for made in (tmp_path / "mean.pt", tmp_path / "packed/model.pt"):
        assert str(tmp_path).encode() not in made.read_bytes()
        assert Checkpoint.read(made).arch == "delib_rnnsearch"


def test_a_truncated_checkpoint_is_named(folder, commands, refusal):
    (folder / "model.pt").write_bytes((MODEL / "model.pt").read_bytes()[:-100])
    assert_refused_everywhere("model.pt is truncated", folder, commands, refusal)


@pytest.mark.parametrize(
    "edit",
    [
        lambda state: setattr(state["cfg"]["model"], "encoder_hidden_size", 3),
        lambda state: setattr(state["cfg"]["model"], "encoder_embed_dim", "3"),
        lambda state: state["model"].popitem(),
        lambda state: state["model"].update(dictionaries=torch.zeros(3)),
    ],
)
def test_weights_that_do_not_fit_their_settings_are_named(edit, folder, commands, refusal):
    edit_weights(folder, edit)
    for name in ("translate", "pack"):
        assert "model.pt: its weights do not fit its settings" in refusal(*commands[name])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda rows: [rows[1], rows[0], *rows[2:]], "another target dictionary"),
        (lambda rows: rows[:-3], "another target dictionary"),
        (lambda rows: [b"</s> 1 #fairseq:overwrite\n", *rows[1:]], "another target dictionary"),
        (lambda rows: [b"<unk> 1\n", *rows[1:]], "line 1, repeats the symbol '<unk>'"),
        (lambda rows: [rows[0], *rows], "line 2, repeats the symbol"),
        (lambda rows: [rows[0], b"\n", *rows[1:]], "line 2, is not `symbol count`"),
        (lambda rows: [b"\xe9 1\n", *rows[1:]], "line 1, is not `symbol count` in UTF-8"),
        (lambda rows: [b"a\rb 1\n", *rows[1:]], "line 1, is not `symbol count`"),
    ],
)
def test_an_odd_dictionary_is_named(edit, message, folder, commands, refusal):
    path = folder / "dict.tgt.txt"
    path.write_bytes(b"".join(edit(path.read_bytes().splitlines(keepends=True))))
    assert message in refusal(*commands["translate"]) and message in refusal(*commands["pack"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda saved: {"format": 2, "text": "unforeseen"}, "has format 2, and this"),
        (lambda saved: [saved], "model.json is damaged"),
        (lambda saved: {**saved, "decoding": {"beam": "5"}}, "beam cannot be '5'"),
        (lambda saved: saved["text"].update(pipeline={"bpe": "os.system"}), "not a known pipeline"),
        (lambda saved: saved["text"].update(pipeline={"user_dir": "."}), "model.json is damaged"),
    ],
)
def test_an_odd_manifest_is_named(edit, message, folder, commands, refusal):
    saved = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(edit(saved) or saved))
    assert message in refusal(*commands["translate"])
