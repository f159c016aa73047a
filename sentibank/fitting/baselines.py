"""What a head has to beat: a constant guess, and the model with no training."""

import numpy as np

from sentibank.fitting import figures
from sentibank.fitting.examples import Examples
from sentibank.fitting.learn import splits
from sentibank.lake.schemas import EMOTIONS
from sentibank.models.head import POLARITIES
from sentibank.models.model import Model


def constant(examples: Examples, folds: np.ndarray) -> figures.Measures:
    """The training folds' majority class, or their mean."""
    targets, guesses = examples.targets, np.empty_like(examples.targets)
    for train, test in splits(folds):
        guesses[test] = np.bincount(targets[train]).argmax() if examples.classes else targets[train].mean()
    return (figures.of_guesses if examples.classes else figures.of_errors)(targets, guesses)


def untrained(model: Model, examples: Examples) -> tuple[str, figures.Measures] | None:
    """The column of `scores` that answers the same question, if one does, and its measures."""
    _, scores = model.head.predict(examples.embeddings)
    targets, names = examples.targets, [name.casefold() for name in examples.classes]
    if not names:
        return "sentiment", figures.of_ranking(targets, scores["sentiment"].to_numpy())
    if set(names) <= set(EMOTIONS):
        if scores["emotion"].null_count:
            return None
        shares = np.stack([scores[f"p_{name}"].to_numpy() for name in names], axis=1)
        return "emotion", figures.of_classes(targets, shares / shares.sum(axis=1, keepdims=True))
    if len(names) == 2:
        positive = scores["p_positive"].to_numpy()
        return "p_positive", figures.of_classes(targets, np.stack([1 - positive, positive], axis=1))
    if tuple(names) == POLARITIES:
        guesses = np.array([names.index(polarity) for polarity in scores["polarity"].to_pylist()])
        return "polarity", figures.of_guesses(targets, guesses)
    return None
