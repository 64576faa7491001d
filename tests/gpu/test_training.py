"""An update of fairseq-train on the device, in each precision, against one on the CPU in fp32."""

import functools

import jobs
import pytest
import stock
import torch
import toys
from fairseq.data import Dictionary

from fairseq_delib.tasks.deliberation import DeliberationConfig, DeliberationTask

# With these settings, each weight moves by about its gradient, in every implementation of Adam.
FLAGS = """
    --user-dir fairseq_delib --optimizer adam --adam-betas (0.0,0.0) --adam-eps 1 --lr 1
    --batch-size 100 --required-batch-size-multiple 1 --max-update 1 --num-workers 0
    --fp16-init-scale 8 --distributed-world-size 1
""".split()
# Short searched drafts, since a sample or a near tie may come out otherwise on another device.
DRAFTS = "--train-draft-search beam --train-draft-max-len-a 0 --train-draft-max-len-b 2".split()
# Each with its share of error in an update. cuDNN's recurrent layers may use TF32 even in fp32.
PRECISIONS = {
    "--precision=fp32": 0.02,
    "--precision=bf16": 0.2,
    "--fp16": 0.1,
    "--memory-efficient-fp16": 0.1,
    "--amp": 0.1,
}
LAST = "checkpoint_last.pt"


@pytest.fixture(scope="module")
def start(data, tmp_path_factory):
    """A checkpoint of `arch` with random weights, none of which is zero."""

    @functools.cache
    def saved(arch, languages=("en", "fr")):
        words = [Dictionary.load(str(data / f"dict.{language}.txt")) for language in languages]
        model = toys.model(arch, DeliberationTask(DeliberationConfig(), *words), dropout=0)
        return toys.save(model, tmp_path_factory.mktemp(arch) / "start.pt")

    return saved


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    @functools.cache
    def checkpoint(*flags):
        folder = tmp_path_factory.mktemp("run")
        stock.run("train", data, *FLAGS, *flags, "--save-dir", folder)
        return torch.load(folder / LAST)

    return checkpoint


@pytest.fixture
def on_device(device):
    def flags(precision):
        if device == "cpu" and precision == "--amp":
            pytest.skip("--amp needs a GPU")
        return [precision, "--cpu"] if device == "cpu" else [precision]

    return flags


def flags_of(arch, start):
    flags = ["--task=deliberation", "--arch", arch, "--warm-start", start(arch)]
    two_passes = ["--criterion=deliberation_lower_bound", *DRAFTS]
    return flags + (two_passes if arch in toys.TWO_PASS else [])


def assert_same_update(found, expected, before, tolerance):
    """Each parameter is checked apart, so that one whose gradient is lost stands out."""
    updates = {name: (expected["model"][name] - before[name]).float() for name in before}
    floor = 0.05 * max(update.norm() for update in updates.values())
    for name, update in updates.items():
        error = (found["model"][name] - expected["model"][name]).float().norm()
        rounding = 2**-11 * before[name].float().norm()  # of weights that are kept in fp16
        assert error <= tolerance * max(update.norm(), floor) + rounding, name
    losses = [state["extra_state"]["val_loss"] for state in (found, expected)]
    assert losses[0] == pytest.approx(losses[1], rel=tolerance / 4)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
def test_an_update_is_that_of_the_cpu(arch, precision, start, trained, on_device):
    flags = flags_of(arch, start)
    found, expected = (
        trained(*flags, *on_device(precision)),
        trained(*flags, "--cpu", "--precision=fp32"),
    )
    assert_same_update(found, expected, torch.load(start(arch))["model"], PRECISIONS[precision])


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("arch", ["delib_rnnsearch", "delib_residual_lstm", "delib_transformer"])
def test_sampled_drafts_and_dropout_lower_the_loss(arch, precision, start, trained, on_device):
    flags = [*flags_of(arch, start), *on_device(precision), "--train-draft-search=sample"]
    flags += ["--dropout=0.1", "--adam-eps=1e-6", "--adam-betas=(0.9,0.98)", "--lr=0.01"]
    early, late = (trained(*flags, f"--max-update={updates}") for updates in (1, 8))
    assert late["extra_state"]["val_loss"] < early["extra_state"]["val_loss"]


@pytest.mark.parametrize("precision", [x for x in PRECISIONS if "memory" not in x])
def test_muon_lowers_the_loss_with_reversed_drafts(precision, data, on_device, tmp_path):
    flags = [*FLAGS, *on_device(precision), *toys.as_flags(toys.RECURRENT), "--save-dir", tmp_path]
    flags += (
        "--task deliberation --arch delib_rnnsearch --criterion deliberation_lower_bound".split()
    )
    flags += "--draft-order reversed --optimizer muon --lr 0.02 --adam-eps 1e-6".split()
    losses = []
    for updates in (1, 8):
        stock.run("train", data, *flags, "--fp16-no-flatten-grads", "--max-update", updates)
        losses.append(torch.load(tmp_path / LAST)["extra_state"]["val_loss"])
    assert losses[1] < losses[0]


@pytest.fixture(scope="module")
def judges(data, tmp_path_factory):
    """The flags that name a language model of each side, and those that name its text."""
    folder, models, texts = tmp_path_factory.mktemp("judges"), [], []
    for side, language in (("source", "en"), ("target", "fr")):
        text, sentences = folder / language, data.parent / f"train.{language}"
        flags = f"--srcdict {data}/dict.{language}.txt --trainpref {sentences} --destdir {text}"
        stock.run("preprocess", "--only-source", *flags.split(), "--validpref", sentences)
        flags = "--task language_modeling --sample-break-mode eos --arch transformer_lm --cpu"
        flags += " --decoder-layers 1 --decoder-embed-dim 8 --decoder-ffn-embed-dim 8"
        stock.run("train", text, *FLAGS, *flags.split(), "--save-dir", text)
        models.append(f"--{side}-lm={text / LAST}")
        texts.append(f"--{side}-monolingual={text}")
    return models, texts


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("criterion", ["dual_supervised", "dual_monolingual"])
def test_a_dual_update_is_that_of_the_cpu(criterion, precision, start, judges, trained, on_device):
    parents = {"forward": start("rnnsearch"), "backward": start("rnnsearch", ("fr", "en"))}
    flags = ["--task=dual_learning", "--arch=dual_pair", "--criterion", criterion, *judges[0]]
    flags += [f"--{direction}-model={path}" for direction, path in parents.items()]
    if criterion == "dual_monolingual":
        flags += [*judges[1], *(word.replace("draft", "output") for word in DRAFTS)]
    before = {
        f"{direction}_model.{name}": weight
        for direction, path in parents.items()
        for name, weight in torch.load(path)["model"].items()
    }
    found, expected = (
        trained(*flags, *on_device(precision)),
        trained(*flags, "--cpu", "--precision=fp32"),
    )
    assert_same_update(found, expected, before, PRECISIONS[precision])


@pytest.mark.parametrize("precision", ["--precision=fp32", "--fp16"])
@pytest.mark.parametrize("backend", ["pytorch_ddp", "legacy_ddp"])
def test_two_workers_resume_and_match_the_cpu(
    backend, precision, device, data, start, trained, on_device, tmp_path
):
    """On GPUs, fairseq spawns the workers, and they talk over NCCL."""
    if device == "cuda" and torch.cuda.device_count() < 2:
        pytest.skip("NCCL needs two GPUs")
    flags = [*flags_of("delib_transformer", start), "--batch-size=40", "--lr=0.2"]
    expected = trained(*flags, "--cpu", "--precision=fp32", "--update-freq=2", "--max-update=2")
    flags += [*on_device(precision), "--ddp-backend", backend, "--save-dir", tmp_path]
    for updates in (1, 2):
        run = jobs.two_workers("fairseq", data, *FLAGS, *flags, "--max-update", updates)
        jobs.Job(tmp_path / "log", run).succeed()
    before = torch.load(start("delib_transformer"))["model"]
    assert_same_update(torch.load(tmp_path / LAST), expected, before, PRECISIONS[precision])
