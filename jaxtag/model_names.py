"""The names of the ready-made models and their choices, which commands list before they load anything else."""

from typing import Literal, get_args

PAPER_MODELS = ("convnet", "fcn", "gru", "bdt")
MODERN_MODELS = ("wide_convnet", "pfn", "efn", "transformer", "large_transformer")
MODELS = PAPER_MODELS + MODERN_MODELS

Mirror = Literal["eta", "both", "none"]
MIRRORS: tuple[Mirror, ...] = get_args(Mirror)
