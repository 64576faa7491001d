"""The names that `--arch` takes: a backbone's config, and one pass or two."""

import argparse
from dataclasses import asdict
from typing import Any

from fairseq.models import register_model, register_model_architecture
from fairseq.tasks import FairseqTask

from fairseq_delib.errors import require
from fairseq_delib.models.config import ModelConfig
from fairseq_delib.models.model import DeliberationModel, Model, OnePassModel
from fairseq_delib.models.recurrent import RecurrentConfig, ResidualLSTMConfig
from fairseq_delib.models.review import ReviewConfig
from fairseq_delib.models.sutskever import SutskeverConfig
from fairseq_delib.models.transformer import TransformerConfig
from fairseq_delib.models.warm_start import Parent


def register_architecture(
    name: str, base: type[Model], backbone: type[ModelConfig], **presets: Any
) -> None:
    """Make `--arch name` build `base` on `backbone`, with `presets` over the config's defaults."""

    class Architecture(base):  # type: ignore[misc, valid-type]
        config_type = backbone

        @staticmethod
        def add_args(parser: argparse.ArgumentParser) -> None:
            backbone.add_flags(parser, presets)
            parser.add_argument(
                "--warm-start",
                metavar="CHECKPOINT",
                help="take the sizes and the initial weights from this trained model",
            )

        @classmethod
        def build_model(cls, args: argparse.Namespace, task: FairseqTask) -> Model:
            require(
                cls.passes == 1 or getattr(task, "runs_two_passes", False),
                f"{name} is a two-pass model: add --task deliberation",
            )
            dictionaries = task.source_dictionary, task.target_dictionary
            # A checkpoint's `args` say whether it polishes. A new model's do not.
            given = {"polishes": bool(getattr(task.cfg, "draft_lang", None))}
            given |= backbone.given(vars(args))
            if path := getattr(args, "warm_start", None):
                parent = Parent.load(path, cls, *dictionaries)
                model = cls(parent.config_with(given), *dictionaries)
                parent.initialise(model)
            else:
                model = cls(backbone.resolve(presets | given), *dictionaries)
            # fairseq saves `args` in the checkpoint, which must then stand without its parent.
            vars(args).update(asdict(model.config), warm_start=None)
            return model

    Architecture.__name__ = Architecture.__qualname__ = base.__name__
    register_model(name)(Architecture)
    register_model_architecture(name, name)(lambda args: None)


# Xia et al., §3.1 and §4: RNNSearch and the baselines, for translation and for summarization.
for suffix, sizes in {
    "": {},
    "_summarization": {"encoder_embed_dim": 128, "encoder_hidden_size": 128},
}.items():
    register_architecture(f"rnnsearch{suffix}", OnePassModel, RecurrentConfig, **sizes)
    register_architecture(f"delib_rnnsearch{suffix}", DeliberationModel, RecurrentConfig, **sizes)
    register_architecture(
        f"rnnsearch_stacked{suffix}", OnePassModel, RecurrentConfig, decoder_layers=2, **sizes
    )
    register_architecture(f"rnnsearch_review{suffix}", OnePassModel, ReviewConfig, **sizes)

# Xia et al., §3.2.
DEEP = {
    "cell": "lstm",
    "residual": True,
    "encoder_layers": 4,
    "decoder_layers": 4,
    "encoder_embed_dim": 512,
    "encoder_hidden_size": 1024,
    "dropout": 0.1,
}
register_architecture("residual_lstm", OnePassModel, ResidualLSTMConfig, **DEEP)
register_architecture("delib_residual_lstm", DeliberationModel, ResidualLSTMConfig, **DEEP)

register_architecture("sutskever_lstm", OnePassModel, SutskeverConfig, source_order="reversed")

register_architecture("onepass_transformer", OnePassModel, TransformerConfig)
register_architecture("delib_transformer", DeliberationModel, TransformerConfig)
