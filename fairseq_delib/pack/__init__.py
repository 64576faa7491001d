"""From checkpoints, their data-bin and their text settings to a model folder."""
