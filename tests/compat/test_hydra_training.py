import sys
from importlib import import_module

import pytest
from hydra._internal.utils import run_and_report
from omegaconf import OmegaConf


def test_our_models_are_refused_before_any_training(tmp_path, monkeypatch):
    cfg = {"common": {"user_dir": "fairseq_delib"}, "model": {"_name": "rnnsearch"}}
    cfg["checkpoint"] = {"no_save": True}
    main, reported = import_module("fairseq_cli.train").main, []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: reported.append(error))

    def run_job():  # hydra looks for this name in the traceback.
        main(OmegaConf.create(cfg))

    with pytest.raises(SystemExit):
        run_and_report(run_job)
    assert "rnnsearch takes its settings as flags" in str(reported[0])
