"""Stock fairseq's ways to lose or invent output, tried on our models."""

import dataclasses
import re
import unicodedata

import pytest
import stock
import toys
from fairseq import hub_utils
from fairseq.criterions import CRITERION_DATACLASS_REGISTRY
from fairseq.data import Dictionary
from fairseq.models import ARCH_MODEL_REGISTRY
from fairseq.optim.lr_scheduler import LR_SCHEDULER_DATACLASS_REGISTRY
from fairseq.tasks import TASK_DATACLASS_REGISTRY

from fairseq_delib import InputError
from fairseq_delib.search.generator import Generator
from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask

FLAGS = "--user-dir fairseq_delib --task deliberation --max-len-b 4 --num-workers 0 --no-compile"


@pytest.fixture(scope="module")
def task(data):
    words = [Dictionary.load(str(data / f"dict.{language}.txt")) for language in ("en", "fr")]
    return DeliberationTask(DeliberationConfig(), *words)


@pytest.fixture
def decode(data, task, tmp_path, capsys):
    """The printed lines of each kind, by sentence."""

    def run(command, *flags, data=data, **settings):
        path = toys.save(toys.model("delib_rnnsearch", task, **settings), tmp_path / "model.pt")
        capsys.readouterr()
        stock.run(command, data, "--path", path, *FLAGS.split(), *flags)
        return lines_of(capsys.readouterr().out)

    return run


def lines_of(output):
    found = re.findall(r"^([SH])-(\d+)\t(?:\S+\t)?(.*)$", output, re.MULTILINE)
    return {kind: {int(n): text for k, n, text in found if k == kind} for kind in "SH"}


def test_shards_share_out_the_sentences_and_write_a_file_each(decode, tmp_path):
    whole, flags = decode("generate")["H"], ["--batch-size", 2, "--results-path", tmp_path / "out"]
    for shard in range(4):  # There are three batches, so one shard has no work.
        decode("generate", *flags, "--num-shards", 4, "--shard-id", shard)
    shards = [lines_of(path.read_text())["H"] for path in sorted((tmp_path / "out").iterdir())]
    assert [len(shard) for shard in shards] == [2, 2, 2, 0]
    assert {n: text for shard in shards for n, text in shard.items()} == whole
    with pytest.raises(OSError, match="--shard-id 4 must be .* below --num-shards 4"):
        decode("generate", "--num-shards", 4, "--shard-id", 4)


def test_a_failed_run_keeps_the_earlier_results(decode, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    (tmp_path / "generate-test.txt").write_text("earlier")
    monkeypatch.setattr(Generator, "generate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        decode("generate", "--results-path", tmp_path)
    assert [path.read_text() for path in tmp_path.glob("generate*")] == ["earlier"]


def test_a_blank_line_stays_blank_and_a_typed_symbol_is_an_unknown_word(decode, tmp_path):
    (tmp_path / "in").write_text("dog </s> tea <pad>\n\ndog zzz tea zzz\n")
    flags = ["--input", tmp_path / "in", "--buffer-size=3", "--batch-size=3"]
    found = decode("interactive", *flags, "--retain-iter-history", "--print-alignment")
    assert found["S"][0] == found["S"][2] == "dog <unk> tea <unk>"
    assert found["H"][0] == found["H"][2] != found["H"][1] == ""


def test_accents_saved_apart_and_a_byte_order_mark_find_their_words(task):
    words = task.target_dictionary
    typed = "\N{BYTE ORDER MARK}" + unicodedata.normalize("NFD", "thé été")
    assert words.string(words.encode_line(typed, add_if_not_exist=False)) == "thé été"
    words = Dictionary()
    apart = words.add_symbol(unicodedata.normalize("NFD", "thé"))
    assert words.index("thé") == apart


@pytest.mark.parametrize("flags", [[], ["--skip-invalid-size-inputs-valid-test"]])
def test_a_line_that_is_too_long_is_named_and_never_left_out(flags, decode):
    with pytest.raises(OSError, match=r"sentence \d has \(., .\) source and target tokens"):
        decode("generate", *flags, max_source_positions=3)


def test_what_defines_the_model_comes_from_its_checkpoint(decode):
    forward, backward = (decode("generate", source_order=way) for way in ("forward", "reversed"))
    assert forward["S"] == backward["S"] and forward["H"] != backward["H"]


def test_half_precision_decodes_on_a_cpu(decode):
    assert decode("generate", "--fp16")["H"] == decode("generate")["H"]


def test_cached_data_decodes_as_any_other(data, decode, tmp_path):
    flags = f"-s en -t fr --testpref {data.parent}/valid --destdir {tmp_path} --dataset-impl cached"
    flags += f" --srcdict {data}/dict.en.txt --tgtdict {data}/dict.fr.txt"
    stock.run("preprocess", *flags.split())
    assert decode("generate", "--dataset-impl=cached", data=tmp_path) == decode("generate")


def test_batch_buckets_are_refused(decode):
    with pytest.raises(InputError, match="--num-batch-buckets is not supported"):
        decode("generate", "--num-batch-buckets", 2)


def test_fairseqs_hub_interface_translates_and_refuses_to_score_without_a_target(data, tmp_path):
    flags = [*FLAGS.split()[:4], "--arch=rnnsearch", *toys.as_flags(toys.RECURRENT)]
    flags += ["--optimizer=sgd", "--batch-size=8", "--max-update=1", "--num-workers=0"]
    stock.run("train", data, *flags, "--save-dir", tmp_path)
    loaded = hub_utils.from_pretrained(str(tmp_path), "checkpoint_last.pt", str(data))
    hub = hub_utils.GeneratorHubInterface(loaded["args"], loaded["task"], loaded["models"])
    assert isinstance(hub.translate("dog tea", max_len_b=4), str)
    with pytest.raises(InputError, match="needs references"):
        hub.score("dog tea")


def test_no_flag_of_ours_switches_off_what_it_names():
    """fairseq makes a field that defaults to True into a `store_false` flag of the same name."""
    registries = (TASK_DATACLASS_REGISTRY, CRITERION_DATACLASS_REGISTRY)
    configs = [x for each in (*registries, LR_SCHEDULER_DATACLASS_REGISTRY) for x in each.values()]
    configs += [getattr(model, "config_type", object) for model in ARCH_MODEL_REGISTRY.values()]
    ours = [config for config in configs if config.__module__.startswith("fairseq_delib")]
    stock_fields = vars(TASK_DATACLASS_REGISTRY["translation"]())
    on = {x.name for config in ours for x in dataclasses.fields(config) if x.default is True}
    assert len(ours) > 10 and on <= stock_fields.keys()
