"""Scores of text against references, and whether their differences can be trusted. No torch."""

# sacreBLEU's defaults for the bootstrap. They are here so that reading them imports nothing.
RESAMPLES = 1000
SEED = 12345

FEWEST_LINES = 30  # With fewer, the bootstrap's intervals are unreliable.
TOKENISERS = ["13a", "none", "zh", "intl", "char"]  # sacreBLEU's, for BLEU
