"""Properties that every architecture has."""

from argparse import Namespace

import pytest
import torch
import toys
from torch.testing import assert_close

from fairseq_delib import InputError
from fairseq_delib.criterions.lower_bound import DeliberationLowerBound, LowerBoundConfig
from fairseq_delib.criterions.one_pass import CrossEntropyCriterion

every_architecture = pytest.mark.parametrize("arch", toys.ARCHITECTURES)
every_two_pass_model = pytest.mark.parametrize("arch", toys.TWO_PASS)
DRAFTS = toys.random_sentences(5, seed=7)


@every_architecture
@torch.no_grad()
def test_step_logits_equal_teacher_forced_ones(arch):
    model = toys.model(arch)
    sample = toys.random_batch(longest=45)  # past the cache's first allocation
    previous = sample["net_input"]["prev_output_tokens"]
    encoded = model.encoder(sample["net_input"]["src_tokens"])
    for index, decoder in enumerate(model.decoders):
        if index:
            encoded, _ = model.read_draft(encoded, toys.padded(DRAFTS))
        forced, _ = decoder(previous, encoded)
        state = {}
        steps = [decoder(previous[:, : t + 1], encoded, state)[0] for t in range(previous.size(1))]
        assert_close(
            torch.cat(steps, dim=1)[previous != 1], forced[previous != 1], atol=1e-4, rtol=0
        )


@every_architecture
@pytest.mark.parametrize("order", ["forward", "reversed"])
def test_scores_do_not_depend_on_the_batch(arch, order):
    model, sample = toys.model(arch, source_order=order).double(), toys.random_batch()
    together = toys.last_pass_log_probs(model, sample, toys.padded(DRAFTS)).sum(dim=1)
    for index, draft in enumerate(DRAFTS):
        alone = toys.last_pass_log_probs(model, toys.row(sample, index), draft[None])
        assert_close(alone.sum(), together[index])


@pytest.mark.parametrize("arch", toys.ONE_PASS)
def test_a_reversed_source_keeps_its_eos_last(arch):
    forward, backward = (toys.model(arch, source_order=x) for x in ("forward", "reversed"))
    targets = toys.random_sentences(2)
    written = toys.batch([toys.sentence([4, 5, 6, 7]), toys.sentence([8, 9])], targets)
    flipped = toys.batch([toys.sentence([7, 6, 5, 4]), toys.sentence([9, 8])], targets)
    assert_close(
        toys.last_pass_log_probs(backward, written), toys.last_pass_log_probs(forward, flipped)
    )


@every_architecture
@pytest.mark.parametrize("longest", [1, 7], ids=["equal lengths", "padded"])
def test_every_weight_gets_a_finite_gradient_in_bf16(arch, longest):
    model, sample = toys.model(arch, dropout=0.1).train(), toys.random_batch(40, longest=longest)
    drafts = toys.padded(toys.random_sentences(40))
    with torch.autocast("cpu", torch.bfloat16):
        if model.passes == 1:
            predictions = [model(**sample["net_input"], features_only=True)]
        else:
            passes = model(**sample["net_input"], draft=drafts, features_only=True)
            predictions = [passes.first, passes.second]
        loss = sum(each.likelihood(sample["target"], 0.1).loss for each in predictions)
    loss.backward()
    assert loss.dtype == torch.float32
    for name, weight in model.named_parameters():
        assert weight.grad.dtype == torch.float32 and weight.grad.isfinite().all(), name


@every_two_pass_model
def test_padding_in_a_draft_changes_nothing(arch):
    model, sample = toys.model(arch).double(), toys.random_batch()
    drafts = toys.padded(DRAFTS)
    wider = torch.nn.functional.pad(drafts, (0, 6), value=1)
    assert_close(
        toys.last_pass_log_probs(model, sample, wider),
        toys.last_pass_log_probs(model, sample, drafts),
    )


@every_two_pass_model
def test_second_pass_sees_later_draft_words(arch):
    model, sample = toys.model(arch).double(), toys.random_batch(1)
    first_words = [
        toys.last_pass_log_probs(model, sample, toys.sentence([4, 5, 6, last])[None])[0, 0]
        for last in (7, 8)
    ]
    assert abs(first_words[0] - first_words[1]) > 1e-4


@every_two_pass_model
def test_second_pass_learns_to_look_ahead(arch):
    """The output opens with the draft's last word, which nothing else reveals."""
    torch.manual_seed(0)
    wide = {"encoder_embed_dim": 16, "decoder_hidden_size": 32, "decoder_layers": 1, "dropout": 0.0}
    model = toys.build(arch, **toys.SIZES[arch] | wide)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def examples(seed):
        drafts = toys.random_sentences(64, seed, words=4, longest=6)
        sample = toys.batch([toys.sentence([4])] * 64, [draft[-2:] for draft in drafts])
        return sample, toys.padded(drafts)[sample["id"]]

    for step in range(150):
        sample, drafts = examples(step)
        optimizer.zero_grad()
        (-toys.last_pass_log_probs(model, sample, drafts).mean()).backward()
        optimizer.step()

    sample, drafts = examples(seed=-1000)
    logits, _ = model.eval()(**sample["net_input"], draft=drafts)
    assert (logits[:, 0].argmax(dim=1) == sample["target"][:, 0]).float().mean() >= 0.95


@every_two_pass_model
@pytest.mark.parametrize(
    "tying", [{}, {"share_decoder_input_output_embed": True}, {"share_all_embeddings": True}]
)
def test_a_warm_start_scores_text_as_its_parent_does(arch, tying, tmp_path):
    parent = toys.model(toys.parent_of(arch), source_order="reversed", **tying)
    child = toys.build(arch, warm_start=toys.save(parent, tmp_path / "parent.pt")).eval().double()
    sample = toys.random_batch()
    expected = toys.last_pass_log_probs(parent.double(), sample)
    passes = child(**sample["net_input"], draft=toys.padded(DRAFTS), features_only=True)
    assert_close(passes.first.likelihood(sample["target"]).log_probs, expected)
    assert_close(passes.second.likelihood(sample["target"]).log_probs, expected)


@every_two_pass_model
def test_a_warm_started_model_loads_without_its_parent(arch, tmp_path):
    path = toys.save(toys.model(toys.parent_of(arch)), tmp_path / "parent.pt")
    child = toys.build(arch, warm_start=path)
    (tmp_path / "parent.pt").unlink()
    saved = {name: value for name, value in vars(child.args).items() if "arch" not in name}
    del saved["_name"]
    assert toys.build(arch, **saved).config == child.config


@every_architecture
def test_weights_are_refused_with_another_dictionary_of_the_same_size(arch):
    weights = toys.model(arch).state_dict()
    with pytest.raises(InputError, match="another source dictionary"):
        toys.model(arch, toys.task(prefix="other")).load_state_dict(weights)


@every_architecture
def test_it_learns_to_reverse_short_sentences(arch):
    wide = {"encoder_embed_dim": 24, "encoder_hidden_size": 32, "decoder_hidden_size": 32}
    wide |= {"encoder_ffn_embed_dim": 32, "dropout": 0.0}
    if "lstm" in arch:
        wide |= {"encoder_layers": 2, "decoder_layers": 2}
    task = toys.task(words=4)
    model = toys.build(arch, task, **toys.SIZES[arch] | wide)
    criterion = DeliberationLowerBound(LowerBoundConfig(train_draft_max_len_b=0), task)
    if model.passes == 1:
        criterion = CrossEntropyCriterion(task, sentence_avg=False)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    def examples(seed):
        sources = toys.random_sentences(32, seed, words=4, longest=3)
        return toys.batch(sources, [toys.sentence(source[:-1].flip(0)) for source in sources])

    def accuracy(sample):
        generator = task.build_generator([model.eval()], Namespace(beam=1, max_len_b=5))
        found = generator.generate([model], sample)
        pairs = zip(found, sample["target"], strict=True)
        return sum(best["tokens"].equal(target[target != 1]) for (best,), target in pairs) / 32

    held_out = examples(5000)
    for step in range(700):
        optimizer.zero_grad()
        criterion(model.train(), examples(step))[0].backward()
        optimizer.step()
        if step % 20 == 19 and accuracy(held_out) >= 0.9:
            break
    assert accuracy(held_out) >= 0.9
