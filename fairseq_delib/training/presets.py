"""Model sizes and training settings for `fairseq-delib train`, and the choice among them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    architectures: tuple[str, str]  # of one pass and of two
    sizes: str  # fairseq flags
    dropout_flags: tuple[str, ...]
    merges: int
    batch_tokens: int
    rates: tuple[float, float]  # peak learning rates, for new weights and for trained ones
    core_speed: int  # roughly, target pieces a second on a CPU core: only to foresee overfitting
    summarizes: bool = False
    optimizer: str = "adam"  # Muon's own cost grows with the layers' width.
    batch_growth: int = 1  # how many times `batch_tokens` a long run may take


def _rnn(embedding: int, hidden: int) -> tuple[tuple[str, str], str, tuple[str, ...]]:
    sizes = f"--encoder-embed-dim {embedding} --encoder-hidden-size {hidden} --share-all-embeddings"
    return ("rnnsearch", "delib_rnnsearch"), sizes, ("--dropout", "--dropout-out")


def _transformer(
    dim: int, feed_forward: int, layers: tuple[int, int], heads: int
) -> tuple[tuple[str, str], str, tuple[str, ...]]:
    sizes = (
        f"--encoder-embed-dim {dim} --encoder-ffn-embed-dim {feed_forward} "
        f"--encoder-layers {layers[0]} --decoder-layers {layers[1]} "
        f"--encoder-attention-heads {heads} --decoder-attention-heads {heads} "
        "--encoder-normalize-before --decoder-normalize-before --share-all-embeddings"
    )
    return ("onepass_transformer", "delib_transformer"), sizes, ("--dropout",)


PRESETS = {
    "rnn-tiny": Preset(
        *_rnn(128, 128), 4000, 1000, (6e-3, 1e-3), 6500, optimizer="muon", batch_growth=3
    ),
    "rnn-small": Preset(*_rnn(256, 384), 8000, 2000, (2e-3, 7e-4), 1200),
    "summarization": Preset(*_rnn(128, 128), 8000, 3000, (4e-3, 1e-3), 1000, summarizes=True),
    "transformer-tiny": Preset(
        *_transformer(128, 256, (4, 4), 4), 6000, 2000, (5e-3, 1e-3), 4000, optimizer="muon"
    ),
    "transformer-small": Preset(
        *_transformer(256, 1024, (6, 3), 4), 8000, 4000, (2e-3, 5e-4), 1200
    ),
    "transformer-base": Preset(*_transformer(512, 2048, (6, 6), 8), 32000, 8000, (7e-4, 2e-4), 200),
}


def nearest_preset(transformer: bool, embedding: int, summarizes: bool) -> Preset:
    """The one whose settings suit an existing model, by the size of its word vectors."""
    if transformer:
        size = "tiny" if embedding <= 128 else "small" if embedding <= 256 else "base"
        return PRESETS[f"transformer-{size}"]
    if embedding > 128:
        return PRESETS["rnn-small"]
    return PRESETS["summarization" if summarizes else "rnn-tiny"]


def choose_preset(pairs: int, gpu: bool, max_minutes: float | None) -> str:
    """The largest model that the corpus can fill and the hardware can train.

    In the time that a CPU allows, a recurrent model learns much more than a Transformer.
    """
    hurried = max_minutes is not None and max_minutes < (15 if gpu else 180)
    if not gpu:
        return "rnn-tiny" if pairs < 100_000 or hurried else "rnn-small"
    if pairs < 50_000:
        return "transformer-tiny"
    return "transformer-small" if pairs < 1_000_000 or hurried else "transformer-base"
