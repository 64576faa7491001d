"""The first pass's advice, against its equations in docs/fairseq.md, a word at a time."""

import itertools
import math
from dataclasses import replace

import pytest
import torch
import toys
from torch.testing import assert_close

from fairseq_delib.search.generator import Generator
from fairseq_delib.search.settings import SearchSettings

EOS = 2  # The words before it are never written.
SEARCH = SearchSettings(beam=3, max_len_a=1, max_len_b=5, min_len=4)
KINDS = list(itertools.product(["delib_rnnsearch", "delib_transformer"], ["reversed", "forward"]))


def build(arch, order, words=20, seed=0):
    """Its hypotheses end at varied lengths."""
    model = toys.model(arch, toys.task(words), seed, draft_order=order)
    for decoder in model.decoders:
        decoder.output.weight.data[EOS] *= 2
        if decoder.output.bias is not None:
            decoder.output.bias.data[EOS] += 1
    return model


def sources(count):
    return toys.random_batch(count)["net_input"]["src_tokens"]


@torch.no_grad()
def decode(models, source, weight, settings=SEARCH):
    generator = Generator(models, settings, 2, draft_weight=weight)
    last = generator.draft(source)
    return last, generator.search(last)


@torch.no_grad()
def offers(passes, words, shortest, limit):
    """At each step of writing `words` and EOS, the likeliest ten words' mean probabilities."""
    previous = torch.tensor([[EOS, *words]])
    each = [decoder(previous, encoded)[0][0].softmax(dim=1) for decoder, encoded in passes]
    steps = []
    for row in torch.stack(each).mean(dim=0).tolist():
        allowed = range(EOS + (len(steps) < shortest), EOS + 1 if len(steps) == limit else len(row))
        steps.append({word: row[word] for word in sorted(allowed, key=lambda x: -row[x])[:10]})
    return steps


def moved(places, count):
    def odds(step):
        if step == 1:
            return 1
        return 0.25 * 0.6**-step if step < 1 else 0.04 * 0.6 ** (step - 2)

    totals = {start: sum(odds(end - start) for end in range(count)) for start in places}
    return {
        end: sum(mass * odds(end - start) / totals[start] for start, mass in places.items())
        for end in range(count)
    }


def scores(models, last, source, words, weight, shortest=SEARCH.min_len):
    """The advised log-probability of `words` and EOS, and the second pass's own of each."""
    draft, limit = [x for x in last.drafts.best()[0].tolist() if x > EOS], int(last.limits)
    first = [(model.first_pass, model.encoder(source)) for model in models]
    if models[0].first_pass.reverses:
        backwards = offers(first, draft[::-1], shortest, limit)[:-1]
        opinions = [*(each | {EOS: 0} for each in backwards[::-1]), {EOS: 1}]
    else:
        opinions = offers(first, draft, shortest, limit)

    places, total, own = {-1: 1}, 0, []
    steps = offers([reader[:2] for reader in last.readers], words, shortest, limit)
    for written, p in zip([*words, EOS], steps, strict=True):
        if written not in p:
            return -math.inf, None
        places = moved(places, len(opinions))
        q = {x: sum(mass * opinions[j].get(x, 0) for j, mass in places.items()) for x in p}
        mixed = {x: p[x] ** (1 - weight) * (0.85 * q[x] + 0.15 * p[x]) ** weight for x in p}
        rest = (1 - sum(p.values())) * 0.15**weight
        total += math.log(mixed[written] / (sum(mixed.values()) + rest))
        own.append(math.log(p[written]))
        places = {j: mass * (opinions[j].get(written, 0) + 0.02) for j, mass in places.items()}
        places = {j: mass / sum(places.values()) for j, mass in places.items()}
    return total, own


@pytest.mark.parametrize(("arch", "order"), KINDS)
@pytest.mark.parametrize(("weight", "members"), [(0.4, 1), (1.0, 1), (0.4, 2)])
def test_a_batchs_scores_are_those_of_the_equations(arch, order, weight, members):
    models, batch = [build(arch, order, seed=seed) for seed in range(members)], sources(12)
    _, found = decode(models, batch, weight)
    assert len(found.lengths.unique()) > 1
    for row, source in enumerate(batch):
        source = source[source != 1][None]
        last, _ = decode(models, source, weight)
        for rank, length in enumerate(found.lengths[row].tolist()):
            words = found.tokens[row, rank, : length - 1].tolist()
            total, own = scores(models, last, source, words, weight)
            assert float(found.scores[row, rank]) == pytest.approx(total / length, abs=1e-4)
            assert found.log_probs[row, rank, :length].tolist() == pytest.approx(own, abs=1e-4)


@pytest.mark.parametrize(("arch", "order"), KINDS)
def test_a_beam_wide_enough_ranks_every_text(arch, order):
    models, source = [build(arch, order, words=1)], toys.sentence([4, 4])[None]
    texts = [text for count in range(4) for text in itertools.product([3, 4], repeat=count)]
    wide = SearchSettings(beam=len(texts), max_len_b=3, min_len=0, unnormalized=True)
    last, found = decode(models, source, 0.5, wide)
    totals = {text: scores(models, last, source, text, 0.5, 0)[0] for text in texts}
    ranked = [tuple(tokens[tokens > EOS].tolist()) for tokens in found.tokens[0]]
    assert ranked == sorted(texts, key=lambda text: -totals[text])


@pytest.mark.parametrize(("arch", "order"), KINDS)
def test_advice_changes_the_text_and_fades_with_its_weight(arch, order):
    alone, faint, advised = (
        decode([build(arch, order)], sources(30), x)[1] for x in (0, 1e-7, 0.5)
    )
    assert_close(vars(faint), vars(alone), atol=1e-4, rtol=0)
    assert advised.best().tolist() != alone.best().tolist()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("order", ["reversed", "forward"])
@pytest.mark.parametrize(
    "options",
    [
        {"max_len_a": 0, "max_len_b": 0, "min_len": 0},
        {"min_len": 300, "max_len_b": 300},
        {"unkpen": math.inf},
        {"unkpen": -100},
        {"temperature": 0.001},
        {"beam": 1},
        {"beam": 40},
    ],
)
def test_extreme_settings_give_every_sentence_a_score(order, options):
    model = build("delib_rnnsearch", order, words=7)
    _, found = decode([model], sources(5).clamp(max=10), 1.0, replace(SEARCH, **options))
    assert found.scores[:, 0].isfinite().all() and not found.scores.isnan().any()
