"""The whole of `fit`: gather, cross-validate, and with a name, save the head and predict the lake."""

import logging
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sentibank.errors import UsageError
from sentibank.fitting import baselines, figures, heads, predictions
from sentibank.fitting.examples import Examples, gather
from sentibank.fitting.heads import FittedHead, Layer
from sentibank.fitting.learn import cross_validate, deal_folds, learn
from sentibank.fitting.settings import FitSettings
from sentibank.lake.lake import Lake, Location, open_lake
from sentibank.lake.writing import writing
from sentibank.models import registry
from sentibank.models.model import Model, check_name
from sentibank.models.scoring import warn_of_unscored
from sentibank.sources.listing import absolute

_LISTED_PAIRS = 10

log = logging.getLogger(__name__)


def fit(lake: Lake | Location, settings: FitSettings) -> dict[str, Any]:
    """The cross-validated figures, as `fit --json` prints them."""
    warn_of_unscored(lake := open_lake(lake), settings.model)
    if settings.name is None:
        return _train(lake, settings).card
    name = check_name(settings.name)
    with writing(lake.url, "fit") as writer:
        if twins := [other for other in heads.names(writer) if other != name and other.lower() == name.lower()]:
            raise UsageError(f"The lake has a head {twins[0]!r}, which differs only in case. Use that name or another.")
        head = _train(writer, settings)
        heads.save(writer, head)
        if predictions.update(writer, head):
            log.warning("Some images have no features yet. `sentibank score` will predict them.")
    return head.card


def _train(lake: Lake, settings: FitSettings) -> FittedHead:
    model = registry.load(lake, settings.model)
    examples = gather(lake, model, settings)
    targets, groups, classes, seed = examples.targets, examples.groups, examples.classes, settings.seed
    features = heads.feature_matrix(model, settings.features, examples.embeddings)
    folds = deal_folds(groups, targets, settings.folds, seed) if examples.folds is None else examples.folds
    with threadpool_limits(1):  # The matrices are small, and BLAS threads would only wait for each other.
        outputs = cross_validate(features, targets, len(classes), groups, folds, seed)
        layer = learn(features, targets, len(classes), groups, seed)
        card = _describe(model, settings, examples, folds) | _judge(model, examples, folds, outputs, seed)
    card["log_scale"] = layer.log_scale
    if settings.features == "anp":
        card["pairs"] = _telling_pairs(model, layer, features, classes)
    return FittedHead(
        name=settings.name or "", model_id=model.id, features=settings.features, classes=classes, layer=layer, card=card
    )


def _describe(model: Model, settings: FitSettings, examples: Examples, folds: np.ndarray) -> dict[str, Any]:
    folds_of_group = np.bincount(np.unique(np.stack([examples.groups, folds]), axis=1)[0])
    sizes = np.bincount(examples.targets).tolist() if examples.classes else []
    return {
        "name": settings.name,
        "target": settings.target,
        "labels": settings.labels and absolute(settings.labels),
        "where": settings.where,
        "model_id": model.id,
        "features": settings.features,
        "kind": "classes" if examples.classes else "number",
        "classes": dict(zip(examples.classes, sizes, strict=True)),
        "rows": len(folds),
        "left_out": examples.left_out,
        "groups": len(folds_of_group),
        "folds": len(np.unique(folds)),
        "groups_across_folds": int((folds_of_group > 1).sum()),
    }


def _judge(model: Model, examples: Examples, folds: np.ndarray, outputs: np.ndarray, seed: int) -> dict[str, Any]:
    def judged(measures: figures.Measures) -> dict[str, Any]:
        return figures.with_intervals(measures, examples.groups, seed)

    truth = examples.targets
    if examples.classes:
        measures = figures.of_classes(truth, outputs)
    else:
        measures = figures.of_ranking(truth, outputs[:, 0]) | figures.of_errors(truth, outputs[:, 0])
    rivals = {"majority" if examples.classes else "mean": judged(baselines.constant(examples, folds))}
    if untrained := baselines.untrained(model, examples):
        rivals["untrained"] = {"column": untrained[0]} | judged(untrained[1])
    return judged(measures) | {"baselines": rivals}


def _telling_pairs(
    model: Model, layer: Layer, features: np.ndarray, classes: tuple[str, ...]
) -> dict[str, list[dict[str, Any]]]:
    """For each class, or for `lower` and `higher`, the pairs whose one standard deviation pushes most that way."""
    effects = np.array(layer.weight) * features.std(axis=0)
    if len(effects) == 1:
        effects = np.concatenate([-effects, effects])
    elif len(effects) == 2:
        effects = effects - effects[::-1]
    return {
        side: [
            {"anp": model.head.anps[index].name, "effect": float(row[index])}
            for index in np.argsort(-row)[:_LISTED_PAIRS]
            if row[index] > 0
        ]
        for side, row in zip(classes or ("lower", "higher"), effects, strict=True)
    }
