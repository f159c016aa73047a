"""From a column of text to labelled embeddings. Every row that is left out is counted, with its reason."""

import logging
from collections import Counter
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa

from sentibank import cells
from sentibank.errors import UsageError
from sentibank.fitting.settings import FitSettings
from sentibank.lake import lookup
from sentibank.lake.duck import condition, identifier, sql_errors
from sentibank.lake.lake import Lake
from sentibank.lake.views import user_column
from sentibank.models.model import Model
from sentibank.sources import header
from sentibank.sources.lists import open_list

MAX_CLASSES = 200
MIN_IMAGES = 6
_FEW_VALUES = 10
_NEGATIVE = frozenset({"negative", "neg", "no", "n", "false", "bad", "sad", "low", "unpleasant", "dislike", "0", "-1"})
"""Of two classes, such a word goes first. Otherwise they are in alphabetical order."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Examples:
    embeddings: np.ndarray
    targets: np.ndarray
    """Numbers, or positions in `classes`."""
    classes: tuple[str, ...]
    groups: np.ndarray
    """Equal for copies and near-duplicates."""
    folds: np.ndarray | None
    left_out: dict[str, int]


def gather(lake: Lake, model: Model, settings: FitSettings) -> Examples:
    rows, left_out = _labelled_rows(lake, model, settings)
    _check_enough(rows, settings.target)
    texts = rows["target"].to_pylist()
    numbers = _numbers(texts, settings)
    classes: tuple[str, ...] = ()
    if numbers is None:
        class_of = cells.read_classes(Counter(texts))
        labels = [class_of[text] for text in texts]
        classes = _learnable(labels, rows["group_id"].to_pylist(), settings.target)
        position = {name: index for index, name in enumerate(classes)}
        targets: np.ndarray = np.array([position.get(label, -1) for label in labels])
        kept = np.flatnonzero(targets >= 0)
        left_out["the only image of its class"] = len(rows) - len(kept)
    else:
        targets, kept = np.array([numbers[text] for text in texts]), np.arange(len(rows))
    if len(kept) > settings.max_rows:
        left_out["over --max-rows"] = len(kept) - settings.max_rows
        kept = _sample(kept, targets if classes else np.zeros(len(rows)), settings)
    _check_enough(rows := rows.take(kept), settings.target)
    groups = np.unique(rows["group_id"].to_pylist(), return_inverse=True)[1]
    folds = _folds(rows["fold"].to_pylist(), settings.folds_column) if settings.folds_column else None
    embeddings = _embeddings(lake, model, rows["image_id"].to_pylist())
    return Examples(embeddings, targets[kept], classes, groups, folds, dict(+left_out))


def _check_enough(rows: pa.Table, target: str) -> None:
    if (count := len(rows["group_id"].unique())) < MIN_IMAGES:
        raise UsageError(f"Only {count} different images have a {target!r}; label {MIN_IMAGES} or more.")


def _labelled_rows(lake: Lake, model: Model, settings: FitSettings) -> tuple[pa.Table, Counter[str]]:
    with sql_errors(), lake.connect(model.id) as connection:
        wanted = [settings.target, settings.folds_column or settings.target]
        if settings.labels:
            connection.register("labels", _read_labels(settings.labels, settings.url_column, wanted))
            chosen = f"WHERE source IN (SELECT source FROM results WHERE {condition(settings.where)})"
            labelled = f"FROM labels {chosen if settings.where else ''}"
        else:
            labelled = _from_lists(connection, wanted, settings.where)
        rows = connection.sql(
            f"""SELECT target, fold, scores.image_id, coalesce(group_id, scores.image_id) AS group_id, status
            FROM ({labelled}) labelled LEFT JOIN photos USING (source)
            LEFT JOIN scores ON scores.image_id = photos.image_id LEFT JOIN groups ON groups.image_id = photos.image_id
            ORDER BY scores.image_id, target, fold"""
        ).to_arrow_table()
    reasons = [_reason(*row) for row in zip(*rows.drop_columns("group_id").to_pydict().values(), strict=True)]
    left_out = Counter(filter(None, reasons))
    if left_out.total() == len(rows):
        why = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items()) or "no row was selected"
        raise UsageError(f"No row is left to learn {settings.target!r} from: {why}.")
    return rows.filter(pa.array([reason is None for reason in reasons])), left_out


def _reason(target: str | None, fold: str | None, image_id: str | None, status: str | None) -> str | None:
    if cells.is_missing(target):
        return f"target {cells.tidy(target)}" if cells.tidy(target) else "empty target"
    if cells.is_missing(fold):
        return "empty in --folds-column"
    return "not in the lake" if status is None else "not scored" if image_id is None else None


def _from_lists(connection: duckdb.DuckDBPyConnection, wanted: list[str], where: str | None) -> str:
    target, fold = (identifier(user_column(connection, name)) for name in wanted)
    return f"SELECT source, {target}::VARCHAR AS target, {fold}::VARCHAR AS fold FROM results WHERE {condition(where)}"


def _read_labels(location: str, url_column: str | None, wanted: list[str]) -> pa.Table:
    listing = open_list(location, url_column)
    names = [header.plain(name) for name in listing.columns]
    if absent := [name for name in wanted if header.plain(name) not in names]:
        raise UsageError(f"{listing.name} has no column {absent[0]!r}. It has: {', '.join(listing.columns) or 'none'}.")
    target, fold = (names.index(header.plain(name)) for name in wanted)
    rows = [{"source": row.source, "target": row.cells[target], "fold": row.cells[fold]} for row in listing.rows({})]
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("source", "target", "fold"), pa.string())))


def _numbers(texts: list[str], settings: FitSettings) -> dict[str, float] | None:
    """None for classes. Two distinct numbers, such as 0 and 1, are classes."""
    if settings.kind == "classes":
        return None
    numbers = cells.read_numbers(texts, settings.target, settings.decimal)
    if numbers is None and settings.kind == "number":
        raise UsageError(f"Column {settings.target!r} holds text such as {texts[0][:60]!r}. Leave out --kind number.")
    distinct = set((numbers or {}).values())
    if len(distinct) == 1:
        raise UsageError(f"Every {settings.target!r} is {texts[0]!r}, so there is nothing to learn.")
    if settings.kind is None and 2 < len(distinct) <= _FEW_VALUES and all(value.is_integer() for value in distinct):
        log.warning(f"{settings.target!r} is fitted as a number. If its values are codes, pass --kind classes.")
    return numbers if settings.kind == "number" or len(distinct) > 2 else None


def _learnable(labels: list[str], groups: list[str], column: str) -> tuple[str, ...]:
    """A class of one image can't be both learnt and tested, and is often a slip of the keyboard."""
    images = Counter(label for label, _ in set(zip(labels, groups, strict=True)))
    classes = sorted((name for name in images if images[name] > 1), key=str.casefold)
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise UsageError(
            f"Column {column!r} has {len(images):,} different values, {len(classes):,} of them on several images. "
            f"Choose a column of numbers, or of 2 to {MAX_CLASSES} classes with several images each."
        )
    if lone := sorted(set(images) - set(classes)):
        log.warning(f"Classes of one image are left out: {', '.join(map(repr, lone[:10]))}{' ...' * (len(lone) > 10)}")
    return tuple(sorted(classes, key=lambda name: len(classes) == 2 and name.casefold() not in _NEGATIVE))


def _sample(rows: np.ndarray, strata: np.ndarray, settings: FitSettings) -> np.ndarray:
    """A random sample, in which every stratum has a row."""
    rows = np.random.default_rng(settings.seed).permutation(rows)
    first = np.zeros(len(rows), bool)
    first[np.unique(strata[rows], return_index=True)[1]] = True
    return np.sort(np.concatenate([rows[first], rows[~first]])[: settings.max_rows])


def _folds(texts: list[str], column: str) -> np.ndarray:
    fold_of = cells.read_classes(Counter(texts))
    names, folds = np.unique([fold_of[text].removesuffix(".0") for text in texts], return_inverse=True)
    if not 2 <= len(names) <= 20:
        raise UsageError(f"Column {column!r} names {len(names):,} folds; --folds-column needs from 2 to 20.")
    return folds


def _embeddings(lake: Lake, model: Model, ids: list[str]) -> np.ndarray:
    found = dict(lookup.vectors(lake, model.id, "embedding", ids))
    return np.stack([found[image_id] for image_id in ids])
