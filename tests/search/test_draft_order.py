"""A first pass that writes from right to left, against its twin that is given reversed text."""

from argparse import Namespace

import pytest
import torch
import toys
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from fairseq_delib import InputError
from fairseq_delib.criterions.lower_bound import DeliberationLowerBound, LowerBoundConfig
from fairseq_delib.models.order import word_order
from fairseq_delib.search.alignment import attention
from fairseq_delib.search.generator import Generator
from fairseq_delib.search.rescoring import list_log_probs
from fairseq_delib.search.settings import SearchSettings

SAMPLE = toys.random_batch(9)
SOURCE, TARGET = SAMPLE["net_input"]["src_tokens"], SAMPLE["target"]
SEARCH = SearchSettings(beam=3, max_len_b=7)
ARCHITECTURES = ["delib_rnnsearch", "delib_transformer"]


def twins(arch):
    """The same weights in both orders, with hypotheses that end at varied lengths."""
    models = [toys.model(arch, draft_order=order) for order in ("reversed", "forward")]
    for decoder in (decoder for model in models for decoder in model.decoders):
        decoder.output.weight.data[2] *= 2
        if decoder.output.bias is not None:
            decoder.output.bias.data[2] += 2
    return models


def backwards(text, values=None):
    """Each row of `values`, with its words' places in `text` (B, T) reversed."""
    values = (text if values is None else values).clone()
    for row, count in zip(values, (text > 2).sum(dim=1), strict=True):
        row[:count] = row[:count].flip(0)
    return values


def decoded(model, **options):
    generator = Generator([model], SEARCH, 2, **options)
    with torch.no_grad():
        last = generator.draft(SOURCE)
        return last, generator.search(last)


@given(st.integers(0, 1), st.lists(st.integers(3, 9), max_size=6), st.integers(0, 3))
def test_only_words_change_places(leading, words, padding):
    before, after = [2] * leading, [2] * (1 - leading) + [1] * padding
    tokens = torch.tensor([before + words + after])
    order = word_order(tokens, toys.dictionary(), reverse=True)
    assert tokens.gather(1, order).tolist() == [before + words[::-1] + after]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_first_passs_text_comes_out_in_reading_order(arch):
    (last, found), (_, written) = (decoded(model, passes=1) for model in twins(arch))
    tokens = written.tokens.flatten(0, 1)
    assert len(written.lengths.unique()) > 1
    assert_close(found.tokens.flatten(0, 1), backwards(tokens))
    assert_close(found.log_probs.flatten(0, 1), backwards(tokens, written.log_probs.flatten(0, 1)))

    best = found.best()
    assert_close(last.log_probs(best), found.log_probs[:, 0, : best.size(1)], atol=1e-4, rtol=0)
    hypotheses = [tuple(row[row != 1].tolist()) for row in found.tokens[0]]
    readers = [last.readers[0].select(torch.tensor([0]))]
    assert list_log_probs(readers, hypotheses) == pytest.approx(found.log_probs[0].sum(1), abs=1e-4)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_second_pass_reads_the_draft_as_it_was_written(arch):
    models = twins(arch)
    (last, found), (twin_last, twin_found) = (decoded(model, draft_weight=0) for model in models)
    assert_close(vars(found), vars(twin_found))
    draft, written = last.drafts.best(), twin_last.drafts.best()
    assert_close(draft, backwards(written))

    with torch.no_grad():
        shown = attention(models[:1], last.readers, SOURCE, TARGET, draft).over_draft
        plain = attention(models[1:], twin_last.readers, SOURCE, TARGET, written).over_draft
    assert_close(shown.mT, backwards(written, plain.mT))


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_first_pass_learns_the_reversed_reference(arch):
    criterion = DeliberationLowerBound(LowerBoundConfig(sentence_avg=False), toys.task())
    model, twin = twins(arch)
    turned = {**SAMPLE, "target": backwards(TARGET), "net_input": dict(SAMPLE["net_input"])}
    turned["net_input"]["prev_output_tokens"] = twin.first_pass.shift(turned["target"])
    log, plain, reversed_ = (
        criterion(*x)[2] for x in [(model, SAMPLE), (twin, SAMPLE), (twin, turned)]
    )
    assert_close(log["nll_loss"], plain["nll_loss"])
    assert_close(log["first_nll_loss"], reversed_["first_nll_loss"])


@pytest.mark.parametrize("options", [{"estimator": "paper"}, {"first_pass_weight": 0}])
def test_a_new_direction_needs_the_first_passs_likelihood(options, tmp_path):
    task, sizes = toys.task(), toys.SIZES["delib_rnnsearch"]
    config = Namespace(**vars(LowerBoundConfig(sentence_avg=False, **options)))
    config.criterion = "deliberation_lower_bound"
    model = task.build_model(Namespace(arch="delib_rnnsearch", draft_order="reversed", **sizes))
    with pytest.raises(InputError, match="own likelihood"):
        task.build_criterion(config)
    path = toys.save(toys.model("delib_rnnsearch", draft_order="reversed"), tmp_path / "model.pt")
    model = task.build_model(Namespace(arch="delib_rnnsearch", warm_start=path))
    assert model.first_pass.reverses and task.build_criterion(config)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_compiled_passes_choose_the_same(arch):
    model, _ = twins(arch)
    _, plain = decoded(model)
    Generator([model], SEARCH, 2).compile()
    assert_close(vars(decoded(model)[1]), vars(plain), atol=1e-4, rtol=0)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_given_draft_is_read_as_the_models_own_would_be(arch):
    model, _ = twins(arch)
    last, own = decoded(model, draft_weight=0)
    generator = Generator([model], SEARCH, 2)
    with torch.no_grad():
        given, other = (
            generator.search(generator.draft(SOURCE, x)) for x in (last.drafts.best(), TARGET)
        )
    assert_close(vars(given), vars(own))
    assert not other.scores.allclose(own.scores)


def test_a_given_draft_is_cut_to_the_positions_that_the_model_has():
    model = toys.model("delib_transformer", draft_order="reversed", max_target_positions=12)
    criterion = DeliberationLowerBound(LowerBoundConfig(sentence_avg=False), toys.task())
    words = [4, 5, 6, 7] * 5
    long, cut = (toys.sentence(x).repeat(len(SOURCE), 1) for x in (words, words[:11]))
    generator = Generator([model], SEARCH, 2)
    with torch.no_grad():
        assert_close(*(vars(generator.search(generator.draft(SOURCE, x))) for x in (long, cut)))
        assert_close(*(criterion(model, SAMPLE | {"drafts": x})[0] for x in (long, cut)))


def test_what_cannot_be_reversed_is_refused(tmp_path):
    model, twin = twins("delib_rnnsearch")
    with pytest.raises(InputError, match="needs a two-pass --arch"):
        toys.model("rnnsearch", draft_order="reversed")
    with pytest.raises(InputError, match="different orders"):
        Generator([model, twin], SEARCH, 2)
    with pytest.raises(InputError, match="only some of the ensemble polish"):
        Generator([twin, toys.model("delib_rnnsearch", polishes=True)], SEARCH, 2)
    with pytest.raises(InputError, match="--draft-weight 1.5"):
        Generator([model], SEARCH, 2, draft_weight=1.5)
    with pytest.raises(InputError, match="--draft-order forward conflicts"):
        path = toys.save(model, tmp_path / "model.pt")
        toys.build("delib_rnnsearch", warm_start=path, draft_order="forward")
    with pytest.raises(InputError, match="right-to-left"):
        generator = toys.task().build_generator([model], Namespace(passes=1, sampling=True))
        generator.generate(None, SAMPLE)
