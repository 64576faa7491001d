"""Our search against fairseq's `SequenceGenerator`, which drives the same decoders."""

from argparse import Namespace

import pytest
import torch
import toys
from fairseq.sequence_generator import SequenceGenerator
from torch.testing import assert_close

from fairseq_delib import InputError
from fairseq_delib.search.step import Reader
from fairseq_delib.search.stock import PassView

SAMPLE = toys.random_batch(12)


def ending_soon(arch, task=None, seed=0, **options):
    """A random model whose hypotheses end at varied lengths."""
    model = toys.model(arch, task, seed, **options)
    for decoder in model.decoders:
        decoder.output.register_forward_hook(
            lambda _, __, logits: logits + 1.0 * (torch.arange(logits.size(-1)) == 2)
        )
    return model


def generate(models, sample=SAMPLE, task=None, prefix=None, **flags):
    task = task or toys.task()
    generator = task.build_generator(models, Namespace(**{"max_len_b": 9, **flags}))
    return task.inference_step(generator, models, sample, prefix_tokens=prefix)


@torch.no_grad()
def stock_passes(models, sample, beams, words=10, **options):
    """Each pass's results, by stock search alone."""
    source = sample["net_input"]["src_tokens"]
    readers, found = [Reader(model.first_pass, model.encoder(source)) for model in models], []
    for beam in beams:
        if found:
            drafts = toys.padded([hypotheses[0]["tokens"] for hypotheses in found[-1]])
            readers = [
                Reader(model.second_pass, model.read_draft(reader.encoded, drafts)[0])
                for model, reader in zip(models, readers, strict=True)
            ]
        views = [PassView(reader) for reader in readers]
        options = {"max_len_b": 9, "tokens_to_suppress": ["<s>"], **options}
        search = SequenceGenerator(views, toys.dictionary(words), beam, **options)
        found.append(search.generate([], sample))
    return found


def assert_same(ours, expected):
    for found, wanted in zip(ours, expected, strict=True):
        assert [h["tokens"].tolist() for h in found] == [h["tokens"].tolist() for h in wanted]
        for key in ("score", "positional_scores"):
            assert_close([h[key] for h in found], [h[key] for h in wanted], atol=1e-4, rtol=0)


@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
@pytest.mark.parametrize("beam", [1, 4])
def test_each_pass_finds_what_stock_search_finds(arch, beam):
    model = ending_soon(arch)
    expected = stock_passes([model], SAMPLE, [3, beam][-model.passes :])
    ours = generate([model], beam=beam, draft_beam=3)
    assert_same(ours, expected[-1])
    if model.passes == 2:
        assert_same([found[0]["history"][:1] for found in ours], [d[:1] for d in expected[0]])
        assert_same(generate([model], beam=3, draft_beam=1, passes=1), expected[0])


@pytest.mark.parametrize(
    ("ours", "stock"),
    [
        ({"lenpen": 0.4}, {"len_penalty": 0.4}),
        ({"lenpen": 2.0, "min_len": 4}, {"len_penalty": 2.0, "min_len": 4}),
        ({"unnormalized": True, "min_len": 0}, {"normalize_scores": False, "min_len": 0}),
        ({"unkpen": 1.5, "temperature": 1.7}, {"unk_penalty": 1.5, "temperature": 1.7}),
        ({"max_len_b": 2}, {"max_len_b": 2}),
    ],
)
def test_search_flags_mean_what_they_do_in_fairseq(ours, stock):
    model = ending_soon("delib_transformer")
    assert_same(
        generate([model], beam=3, **ours), stock_passes([model], SAMPLE, [2, 3], **stock)[1]
    )


def test_a_large_vocabulary_and_a_wide_beam():
    task = toys.task(words=3001)
    model = ending_soon("onepass_transformer", task)
    expected = stock_passes([model], SAMPLE, [12], words=3001)
    assert_same(generate([model], task=task, beam=12), expected[0])


@pytest.mark.parametrize(
    "names", [["rnnsearch", "onepass_transformer"], ["delib_rnnsearch", "delib_transformer"]]
)
def test_an_ensemble_drafts_together_and_averages_probabilities(names):
    models = [ending_soon(names[0], source_order="reversed"), ending_soon(names[1])]
    expected = stock_passes(models, SAMPLE, [2, 3][-models[0].passes :])
    assert_same(generate(models, beam=3), expected[-1])


@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
@pytest.mark.parametrize("rare_flag", [{}, {"no_repeat_ngram_size": 3}], ids=["ours", "stock"])
def test_results_do_not_depend_on_the_batch(arch, rare_flag):
    models, flags = [ending_soon(arch)], {"beam": 3, "max_len_a": 1.0, "max_len_b": 0, **rare_flag}
    sample = toys.random_batch(6)
    alone = [generate(models, toys.row(sample, index), **flags)[0] for index in range(6)]
    assert_same(generate(models, sample, **flags), alone)


def test_length_limits_bind_every_pass():
    results = generate([toys.model("delib_rnnsearch")], min_len=2, max_len_a=0.5, max_len_b=1)
    for source_length, found in zip(SAMPLE["net_input"]["src_lengths"], results, strict=True):
        for text in (text for hypothesis in found for text in hypothesis["history"]):
            assert 2 <= len(text["tokens"]) - 1 <= int(0.5 * source_length + 1)


@pytest.mark.parametrize("flags", [{}, {"sampling": True}], ids=["ours", "stock"])
def test_control_symbols_and_fillers_are_never_written(flags):
    task = toys.task()
    task.target_dictionary.pad_to_multiple_(8)
    model, banned = toys.model("delib_rnnsearch", task), [0, 1, 14, 15]
    for decoder in model.decoders:
        decoder.output.bias.data[banned] += 5
    for found in generate([model], task=task, **flags):
        for text in found[0]["history"]:
            assert not set(text["tokens"].tolist()) & set(banned)


def test_a_prefix_binds_the_last_pass():
    prefix = SAMPLE["target"][:, :1]
    results = generate([ending_soon("delib_transformer")], prefix=prefix, prefix_size=1)
    assert [found[0]["tokens"][0] for found in results] == prefix[:, 0].tolist()


def test_a_beam_wider_than_all_possible_outputs_finds_each_once():
    task = toys.task(words=1)
    sample = toys.random_batch(2, words=1)
    for found in generate([toys.model("rnnsearch", task)], sample, task, beam=20, max_len_b=2):
        assert sorted(len(h["tokens"]) for h in found) == [2, 2, 3, 3, 3, 3]


@pytest.mark.parametrize("arch", toys.ARCHITECTURES)
def test_scoring_an_output_gives_its_search_score(arch):
    models = [toys.model(arch)]
    best = [found[:1] for found in generate(models)]
    scored = {**SAMPLE, "target": toys.padded([found[0]["tokens"] for found in best])}
    assert_same(generate(models, scored, score_reference=True), best)


@pytest.mark.parametrize(
    ("names", "flags", "message"),
    [
        (["rnnsearch"], {"passes": 2}, "--passes 2 is not possible"),
        (["delib_rnnsearch"], {"passes": 0}, "--passes 0 is not possible"),
        (["delib_rnnsearch"], {"draft_beam": 0}, "--draft-beam must be at least 1"),
        (["rnnsearch"], {"beam": 0}, "--beam must be at least 1"),
        (["rnnsearch"], {"min_len": 10}, "--min-len 10 is above"),
        (["rnnsearch", "delib_rnnsearch"], {}, "mixes one-pass and two-pass"),
    ],
)
def test_impossible_requests_are_refused(names, flags, message):
    with pytest.raises(InputError, match=message):
        generate([toys.model(name) for name in names], **flags)


def test_nan_weights_are_reported():
    model = toys.model("rnnsearch")
    model.decoder.readout.bias.data[0] = torch.nan
    with pytest.raises(InputError, match="NaN"):
        generate([model])
