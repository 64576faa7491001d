"""The compiled step, and batches shared among the cores, against plain torch."""

import threading
from argparse import Namespace
from dataclasses import replace

import pytest
import torch
import toys
from torch.testing import assert_close

from fairseq_delib import InputError
from fairseq_delib.ops.cores import one_a_core
from fairseq_delib.search import int8, tracing
from fairseq_delib.search.compiled import compiled
from fairseq_delib.search.ensemble import Ensemble
from fairseq_delib.search.generator import Generator
from fairseq_delib.search.rescoring import list_log_probs
from fairseq_delib.search.settings import SearchSettings


@pytest.fixture
def three_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(threads)


def decode(model, sample, **options):
    model.make_generation_fast_()
    flags = Namespace(beam=4, max_len_a=1.0, max_len_b=3)
    found = toys.task(**options).build_generator([model], flags).generate([model], sample)
    return [[(each["tokens"], each["positional_scores"]) for each in row] for row in found]


@pytest.mark.parametrize(
    ("arch", "options"),
    [
        ("delib_rnnsearch", {}),
        ("delib_residual_lstm", {}),
        ("rnnsearch_stacked", {}),
        ("rnnsearch_review", {}),
        ("sutskever_lstm", {}),
        ("delib_transformer", {"share_all_embeddings": True, "activation_fn": "gelu_accurate"}),
        (
            "onepass_transformer",
            {
                "decoder_normalize_before": True,
                "decoder_learned_pos": True,
                "encoder_learned_pos": True,
                "source_order": "reversed",
            },
        ),
    ],
)
def test_compiled_steps_give_the_plain_results(arch, options, three_threads):
    model, samples = toys.model(arch, **options), [toys.random_batch(count) for count in (1, 11)]
    expected = [decode(model, sample, no_compile=True) for sample in samples]
    assert not any(compiled(decoder) for decoder in model.decoders)
    found = [decode(model, sample) for sample in samples]
    assert all(compiled(decoder) for decoder in model.decoders)
    assert all(bool(compiled(x).opening) == ("transformer" in arch) for x in model.decoders)
    assert_close(found, expected, atol=1e-4, rtol=0)


def test_a_cached_graph_serves_other_weights_and_a_damaged_one_is_replaced(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    sample, traced, trace = toys.random_batch(), [], tracing._trace
    monkeypatch.setattr(tracing, "_trace", lambda step: traced.append(step) or trace(step))
    for seed, traces in enumerate([2, 2, 3, 3]):
        if seed == 2:
            path, _ = tmp_path.glob("fairseq-delib/*")
            path.write_bytes(path.read_bytes()[:500])
        model = toys.model("onepass_transformer", seed=seed)
        expected = decode(model, sample, no_compile=True)
        assert_close(decode(model, sample), expected, atol=1e-4, rtol=0)
        assert compiled(model.decoder) and len(traced) == traces


def test_a_graph_traced_from_equal_weights_serves_unequal_ones(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    sample = toys.random_batch()
    decode(toys.build("delib_transformer", **toys.TRANSFORMER), sample)  # Its norms are all alike.
    model = toys.model("delib_transformer")
    expected = decode(model, sample, no_compile=True)
    assert_close(decode(model, sample), expected, atol=1e-4, rtol=0)
    assert len(list(tmp_path.glob("fairseq-delib/*"))) == 4


def test_compiled_members_make_an_ensemble_with_a_temperature_and_rescore():
    models, sample = (
        [toys.model(arch) for arch in ("rnnsearch", "onepass_transformer")],
        toys.random_batch(),
    )
    generator, results = Generator(models, SearchSettings(max_len_b=6, temperature=0.7), 2), []
    for _ in ("plain", "compiled"):
        with torch.no_grad():
            last = generator.draft(sample["net_input"]["src_tokens"][:1])
        results.append(
            [vars(generator.search(last)), list_log_probs(last.readers, [(4, 2), (4, 5, 2)])]
        )
        generator.compile()
    assert_close(*results, atol=1e-4, rtol=0)


@pytest.mark.parametrize("arch", ["delib_rnnsearch", "delib_transformer"])
def test_int8_is_close_to_fp32_and_the_same_in_any_batch(arch, monkeypatch):
    monkeypatch.setattr(int8, "FEWEST_WEIGHTS", 1)
    source, target = (toys.padded(toys.random_sentences(6, seed)) for seed in (0, 1))
    generator = Generator([toys.model(arch)], SearchSettings(), 2, passes=1)

    @torch.no_grad()
    def log_probs(rows):
        model = Ensemble(generator.draft(source[rows]).readers)
        return torch.stack([model.log_probs(x.numpy()) for x in target[rows].split(1, dim=1)], 1)

    exact = log_probs(slice(6))
    generator.compile(int8=True)
    rounded = log_probs(slice(6))
    assert 1e-4 < (rounded - exact).abs().mean() < 0.03
    assert_close(log_probs(slice(2, 3)), rounded[2:3], atol=1e-5, rtol=0)


def test_the_precision_flag_chooses_int8_or_says_why_it_cannot(monkeypatch):
    monkeypatch.setattr(int8, "FEWEST_WEIGHTS", 1)
    scores = [
        decode(toys.model("rnnsearch"), toys.random_batch(1), precision=precision)[0][0][1]
        for precision in ("auto", "int8")
    ]
    assert 1e-5 < (scores[0].sum() - scores[1].sum()).abs() < 0.2
    with pytest.raises(InputError, match="int8 needs the compiled step"):
        decode(toys.model("rnnsearch"), toys.random_batch(), precision="int8", no_compile=True)


def test_int8_does_not_round_damaged_weights_into_text(monkeypatch):
    monkeypatch.setattr(int8, "FEWEST_WEIGHTS", 1)
    model = toys.model("rnnsearch")
    model.encoder.bridge.bias.data[0] = torch.nan
    with pytest.raises(InputError, match="bias has NaN"):
        decode(model, toys.random_batch(), precision="int8")


def with_own_draft_memory(change):
    """A model of a user's class, which passes the draft's memory through `change`."""
    model = toys.model("delib_transformer", encoder_layers=1, decoder_layers=1)

    class Own(type(model)):
        def read_draft(self, encoded, draft):
            with_draft, drafting = super().read_draft(encoded, draft)
            memory = with_draft.memories[-1]
            return encoded.with_memory(replace(memory, values=change(memory.values))), drafting

    model.__class__ = Own
    return model


@pytest.mark.parametrize(
    ("change", "traces"),
    [(lambda x: x * 2, True), (lambda x: x * 3, True), (lambda x: x * len(x), False)],
)
def test_a_users_own_code_gets_no_stale_graph_and_no_frozen_value(change, traces, caplog):
    model, sample = with_own_draft_memory(change), toys.random_batch()
    expected = decode(model, sample, no_compile=True)
    assert_close(decode(model, sample), expected, atol=1e-4, rtol=0)
    assert bool(compiled(model.second_pass)) == traces
    assert traces or "test_compiled.py turns a tensor into a Python value" in caplog.text


def test_the_smallest_inputs_and_a_beam_wider_than_a_prime_vocabulary():
    sizes = {"decoder_embed_dim": 9, "decoder_attention_heads": 3, "decoder_layers": 1}
    model = toys.model("delib_transformer", toys.task(words=3), encoder_layers=1, **sizes)
    sources = [toys.padded([toys.sentence([4] * n) for n in each]) for each in ([0], [0, 60])]
    searches = [SearchSettings(beam=9, min_len=0, max_len_b=most) for most in (0, 3)]
    generators, results = [Generator([model], each, 9) for each in searches], []
    for _ in ("plain", "compiled"):
        with torch.no_grad():
            results.append([vars(g.search(g.draft(x))) for g in generators for x in sources])
        generators[0].compile()
    assert compiled(model.second_pass).opening
    assert_close(*results, atol=1e-4, rtol=0)


def test_a_model_in_training_is_not_compiled():
    model = toys.model("rnnsearch")
    toys.task().build_generator([model], Namespace())
    assert compiled(model.decoder) is None


def test_workers_use_one_thread_and_leave_the_rest_of_the_program_its_own(three_threads):
    assert one_a_core(lambda n: (n, torch.get_num_threads()), range(9)) == [
        (n, 1) for n in range(9)
    ]
    seen = []
    other = threading.Thread(target=lambda: seen.append(torch.get_num_threads()))
    other.start()
    other.join()
    assert [*seen, torch.get_num_threads()] == [3, 3]
