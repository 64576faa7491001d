"""Learning-rate schedules, Muon, and a faster form of fairseq's Adam update."""

from fairseq_delib.optim import budget_schedule, halving_schedule, muon

__all__ = ["budget_schedule", "halving_schedule", "muon"]
