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


def test_an_assigned_node_shares_nothing_with_its_origin():
    def make():
        return OmegaConf.create({"x": 1, "part": {"list": [{"y": 2}], "link": "${x}"}})

    origin, other = make(), OmegaConf.create({"x": 5})
    other.part = origin.part
    origin.again = origin.part
    for copied in (other.part, origin.again):
        copied.list[0].y = 3
        copied.list.append(4)
    assert origin.part == make().part
    assert (origin.part.link, other.part.link) == (1, 5)
