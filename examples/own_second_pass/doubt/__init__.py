"""A plugin of one's own. `--user-dir` imports this file, which registers the architectures."""

import fairseq_delib.tasks  # noqa: F401 (registers the task, the criterion and the schedules)
from fairseq_delib.models.architectures import register_architecture
from fairseq_delib.models.recurrent import RecurrentConfig
from fairseq_delib.models.transformer import TransformerConfig

from .model import DoubtModel

register_architecture("doubt_transformer", DoubtModel, TransformerConfig)
register_architecture("doubt_rnnsearch", DoubtModel, RecurrentConfig)
