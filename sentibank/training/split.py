"""The `splits` table: one file, replaced whole, with a row for each image under each of its pairs."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from sentibank.errors import UsageError
from sentibank.lake import schemas
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.training.sides import SIDES, Label, SplitSettings, assign

_CURRENT = "current"
_RETIRED = "retired"
"""The folder of the images that were in test and now are in no split."""


@dataclass(frozen=True)
class SplitReport:
    anps: int
    labels: dict[str, int]
    images: dict[str, int]
    """Both by side. An image with several pairs has several labels."""
    dropped_labels: dict[str, int]
    dropped_anps: dict[str, int]
    """Both by reason."""
    without_owner: int
    """Images in the split whose publisher is unknown, and so may be on two sides."""
    tested_before: int
    """Images that an earlier split had in test, and that are therefore kept from training."""
    moved_to_test: int
    """Images that an earlier split had in train or validation."""


def read_split(lake: Lake, side: str | None = None) -> pa.Table:
    """The rows of one side, or all, by pair and image."""
    if not lake.has("splits", _CURRENT):
        raise UsageError(f"{lake.url} has no split yet; run `sentibank split` first.")
    rows = lake.read("splits", _CURRENT)
    return rows.filter(pc.field("split") == side) if side else rows


def write_split(lake: LakeWriter, settings: SplitSettings) -> SplitReport:
    group_of: dict[str, str] = {}
    for _, rows in lake.scan("groups", ["image_id", "group_id"]):
        group_of.update(zip(*rows.to_pydict().values(), strict=True))
    labels = [Label(*key, group_of[key[0]], tuple(sorted(owners))) for key, owners in photo_labels(lake).items()]
    if not labels:
        raise UsageError("No photo has a label. Ingest a list with an `anp` column, or run `sentibank ontology build`.")
    history = () if settings.fresh else ("splits", _RETIRED)
    old = {table: lake.read(table, _CURRENT).to_pylist() for table in history if lake.has(table, _CURRENT)}
    earlier = {(row["image_id"], row["anp"]): row["split"] for row in old.get("splits", ())}
    tested = {row["image_id"] for rows in old.values() for row in rows if row["split"] == "test"}
    sides, dropped_labels, dropped_anps = assign(labels, settings, earlier, {group_of[image] for image in tested})
    if not sides:
        anp, count = Counter(label.anp for label in labels).most_common(1)[0]
        raise UsageError(
            f"No ANP can be split, most often because {dropped_anps.most_common(1)[0][0]}. The largest, {anp!r}, "
            f"has {count:,} images. Lower --min-images and --test-per-anp."
        )
    images = {side: {label.image_id for label in sides if sides[label] == side} for side in SIDES}
    if retired := tested - images["test"] | {row["image_id"] for row in old.get(_RETIRED, ())}:
        _write(lake, _RETIRED, [(image_id, None, None, "test") for image_id in retired])
    _write(lake, "splits", [(*label[:2], next(iter(label.owners), None), side) for label, side in sides.items()])
    if settings.fresh:
        lake.delete(f"{_RETIRED}/{_CURRENT}.parquet")
    return SplitReport(
        anps=len({label.anp for label in sides}),
        labels={side: sum(found == side for found in sides.values()) for side in SIDES},
        images={side: len(ids) for side, ids in images.items()},
        dropped_labels=dict(dropped_labels.most_common()),
        dropped_anps=dict(dropped_anps),
        without_owner=len({label.image_id for label in sides if not label.owners}),
        tested_before=len(tested),
        moved_to_test=len(images["test"] & {image_id for (image_id, _), side in earlier.items() if side != "test"}),
    )


def photo_labels(lake: Lake) -> dict[tuple[str, str], set[str]]:
    """Each image and label in `photos`, with everyone who published that image."""
    owners: defaultdict[str, set[str]] = defaultdict(set)
    labels: dict[tuple[str, str], set[str]] = {}
    for _, rows in lake.scan("photos", ["image_id", "owner", "labels", "status"]):
        for image_id, owner, names, status in zip(*rows.to_pydict().values(), strict=True):
            if status == "ok":
                owners[image_id].update([owner] if owner else [])
                labels |= {(image_id, name): owners[image_id] for name in names or ()}
    return labels


def _write(lake: LakeWriter, folder: str, rows: list[tuple[str | None, ...]]) -> None:
    table = pa.table(list(zip(*rows, strict=True)), schema=schemas.SPLITS)
    lake.write(folder, _CURRENT, table.sort_by([("anp", "ascending"), ("image_id", "ascending")]))
