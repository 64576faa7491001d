import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from fairseq import checkpoint_utils, utils
from fairseq.file_io import PathManager
from fairseq.logging import meters
from fairseq.tasks import TASK_REGISTRY


class MakesFolder:
    """Unpickling this, or evaluating `source`, leaves a trace."""

    def __init__(self, path):
        self.path = str(path)
        self.source = f"__import__('os').mkdir({self.path!r})"

    def __reduce__(self):
        return os.mkdir, (self.path,)


def load(path):
    return checkpoint_utils.load_model_ensemble([str(path)])[0][0]


def test_checkpoint_loads_from_a_path_with_spaces_quotes_and_accents(stock_run):
    _, cfg = checkpoint_utils.load_model_ensemble([str(stock_run.checkpoint)])
    assert cfg.task.data == str(stock_run.data)


def test_older_checkpoint_with_args_meters_and_numpy_values_loads(edited_checkpoint):
    def make_old(state):
        state["args"] = state.pop("cfg")["model"]
        state["extra_state"]["best"] = np.float64(2.5)
        state["extra_state"]["counts"] = np.arange(3, dtype=np.int32)
        state["extra_state"]["train_meters"] = {
            "loss": meters.AverageMeter(),
            "wall": meters.StopwatchMeter(),
            "wps": meters.TimeMeter(),
        }

    path = Path(edited_checkpoint(make_old, _use_new_zipfile_serialization=False))
    saved = path.read_bytes().replace(b"fairseq.logging.meters\n", b"fairseq.meters\n")
    path.write_bytes(saved.replace(b"numpy._core.", b"numpy.core."))
    assert checkpoint_utils.load_checkpoint_to_cpu(str(path))["extra_state"]["best"] == 2.5
    assert load(path).encoder.embed_tokens.embedding_dim == 8


def test_pickled_code_does_not_run(edited_checkpoint, tmp_path):
    path = edited_checkpoint(lambda state: state.update(extra=MakesFolder(tmp_path / "trace")))
    with pytest.raises(ValueError, match=r"edited.pt is not loaded: it holds a \w+\.mkdir"):
        load(path)
    assert not (tmp_path / "trace").exists()


def test_code_in_a_saved_setting_does_not_run(edited_checkpoint, tmp_path):
    code = MakesFolder(tmp_path / "trace").source
    path = edited_checkpoint(
        lambda state: setattr(state["cfg"]["model"], "adaptive_softmax_cutoff", code)
    )
    with pytest.raises(ValueError, match="only literal values"):
        load(path)
    assert not (tmp_path / "trace").exists()


def test_settings_may_still_be_arithmetic_on_literals():
    assert utils.eval_str_list(" [1/4] * 2 + [-1e-3]") == [0.25, 0.25, -0.001]
    assert utils.eval_bool("False", default=True) is False
    assert utils.eval_bool(0, default=True) is True


def test_saved_user_dir_is_not_imported(edited_checkpoint, stock_run, stock_command, tmp_path):
    plugin = tmp_path / "saved_plugin"
    plugin.mkdir()
    (plugin / "__init__.py").write_text(MakesFolder(tmp_path / "trace").source)

    def name_plugin(state):
        state["cfg"]["common"]["user_dir"] = state["cfg"]["model"].user_dir = str(plugin)

    path = edited_checkpoint(name_plugin)
    load(path).from_pretrained(str(tmp_path), "edited.pt", str(stock_run.data))
    stock_command("generate", stock_run.data, "--path", path, "--max-len-b", 2)
    stock_command(
        "validate", stock_run.data, "--path", path, "--task", "translation", "--batch-size", 24
    )
    resume = ["--restore-file", path, "--max-epoch", 1, "--no-save"]
    stock_command("train", stock_run.data, *stock_run.training_flags, *resume)
    assert not (tmp_path / "trace").exists()


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.999])
def test_truncated_checkpoint_is_named(stock_run, tmp_path, kept):
    saved = stock_run.checkpoint.read_bytes()
    (tmp_path / "cut.pt").write_bytes(saved[: int(len(saved) * kept)])
    with pytest.raises(ValueError, match=r"cut\.pt is truncated, or is not a checkpoint$"):
        load(tmp_path / "cut.pt")


def test_text_file_is_named(stock_run):
    with pytest.raises(ValueError, match=r"dict\.x\.txt is truncated, or is not a checkpoint$"):
        load(stock_run.data / "dict.x.txt")


@pytest.mark.parametrize("content", [torch.zeros(2), {"weight": torch.zeros(2)}])
def test_other_torch_file_is_named(tmp_path, content):
    torch.save(content, tmp_path / "other.pt")
    with pytest.raises(ValueError, match=r"other\.pt is a torch file, but not a fairseq"):
        load(tmp_path / "other.pt")


@pytest.mark.parametrize(
    "edit",
    [
        lambda state: state["cfg"].update(model={"_name": "not_registered"}),
        lambda state: state["cfg"]["task"].update(_name="not_registered"),
    ],
    ids=["architecture", "task"],
)
def test_checkpoint_from_a_plugin_names_the_flags(edited_checkpoint, edit, monkeypatch):
    monkeypatch.setitem(TASK_REGISTRY, "deliberation", object)
    with pytest.raises(ValueError, match="not_registered.*name that plugin with --user-dir"):
        load(edited_checkpoint(edit))
    monkeypatch.delitem(TASK_REGISTRY, "deliberation")
    with pytest.raises(ValueError, match="not_registered.*--user-dir fairseq_delib --task delib"):
        load(edited_checkpoint(edit))


def test_interrupted_copy_keeps_the_previous_checkpoint(tmp_path, monkeypatch):
    new, last = tmp_path / "checkpoint2.pt", tmp_path / "checkpoint_last.pt"
    new.write_text("epoch 2")
    last.write_text("epoch 1")

    def die_half_way(source, destination):
        Path(destination).write_text("epo")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "copyfile", die_half_way)
        PathManager.copy(str(new), str(last), overwrite=True)
    assert last.read_text() == "epoch 1"
    assert PathManager.copy(str(new), str(last), overwrite=True)
    assert last.read_text() == "epoch 2"
    assert sorted(tmp_path.iterdir()) == [new, last]


def test_mistyped_restore_file_stops_the_run(stock_run, stock_command, tmp_path):
    flags = [*stock_run.training_flags, "--max-epoch", 1, "--save-dir", tmp_path]
    with pytest.raises(OSError, match=re.escape("--restore-file typo.pt: no such file")):
        stock_command("train", stock_run.data, *flags, "--restore-file", "typo.pt")


def test_first_launch_may_name_its_own_last_checkpoint(stock_run, stock_command, tmp_path):
    flags = [*stock_run.training_flags, "--max-epoch", 1, "--save-dir", tmp_path]
    last = tmp_path / "checkpoint_last.pt"
    stock_command("train", stock_run.data, *flags, "--restore-file", last)
    assert last.is_file()


def test_stock_lstm_with_frozen_vectors_loads_without_them(stock_run, stock_command, tmp_path):
    (tmp_path / "vectors").write_text("1 4\nA 1 2 3 4\n")
    flags = "--arch lstm --optimizer sgd --batch-size 8 --max-update 1 --num-workers 0 --cpu"
    flags += " --encoder-embed-dim 4 --decoder-embed-dim 4 --decoder-freeze-embed"
    paths = ["--decoder-embed-path", tmp_path / "vectors", "--save-dir", tmp_path]
    stock_command("train", stock_run.data, *flags.split(), *paths)
    (tmp_path / "vectors").unlink()
    (model,), _ = checkpoint_utils.load_model_ensemble([str(tmp_path / "checkpoint_last.pt")])
    word = model.decoder.dictionary.index("A")
    assert model.decoder.embed_tokens.weight[word].tolist() == [1, 2, 3, 4]
