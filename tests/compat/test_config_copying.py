import copy

from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from omegaconf import OmegaConf, basecontainer


def test_flags_give_the_config_that_they_do_without_the_repair(stock_run, monkeypatch):
    args = options.parse_args_and_arch(
        options.get_training_parser(), ["bin", *stock_run.training_flags]
    )
    repaired = OmegaConf.to_container(convert_namespace_to_omegaconf(args))
    assert basecontainer.copy is not copy
    monkeypatch.setattr(basecontainer, "copy", copy)
    assert repaired == OmegaConf.to_container(convert_namespace_to_omegaconf(args))
