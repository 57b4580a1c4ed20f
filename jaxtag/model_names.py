"""The names of the ready-made models, which commands list before they load anything else."""

PAPER_MODELS = ("convnet", "fcn", "gru", "bdt")
MODERN_MODELS = ("wide_convnet", "pfn", "efn", "transformer", "large_transformer")
MODELS = PAPER_MODELS + MODERN_MODELS
