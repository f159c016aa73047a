"""From labelled photos to a model folder: the split, the recipes and the training loop."""
