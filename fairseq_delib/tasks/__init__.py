"""The fairseq task. Importing this registers all that `--user-dir fairseq_delib` offers."""

from fairseq_delib import criterions, models, optim
from fairseq_delib.tasks import deliberation, dual_learning, rouge_scorer

__all__ = ["criterions", "deliberation", "dual_learning", "models", "optim", "rouge_scorer"]
