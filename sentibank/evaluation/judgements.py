"""Which images are relevant to which pair: by a file of judgements, or by the test split's labels."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sentibank.errors import UsageError
from sentibank.lake.lake import Lake
from sentibank.ontology.anps import make_anp
from sentibank.sources import header
from sentibank.sources.listing import Listing
from sentibank.sources.lists import open_list
from sentibank.training.split import photo_labels

_HEADINGS = {"anp": ("anp", "pair"), "relevant": ("relevant", "label", "judgement", "judgment")}
_VERDICTS = dict.fromkeys(("1", "1.0", "+1", "true", "yes", "y"), True)
_VERDICTS |= dict.fromkeys(("0", "0.0", "-1", "false", "no", "n"), False)

log = logging.getLogger(__name__)


class Judgements(NamedTuple):
    image_ids: list[str]
    queries: dict[str, tuple[np.ndarray, np.ndarray]]
    """For each pair, the places in `image_ids` of the images to rank, and whether each is relevant."""


def from_labels(lake: Lake, image_ids: list[str], anps: Sequence[str]) -> Judgements:
    """Every image is ranked for every pair, and is relevant to all of its photos' labels."""
    places = {image_id: place for place, image_id in enumerate(image_ids)}
    relevant = {anp: np.zeros(len(places), bool) for anp in anps}
    for image_id, anp in photo_labels(lake):
        if image_id in places and anp in relevant:
            relevant[anp][places[image_id]] = True
    everything = np.arange(len(places))
    return Judgements(image_ids, {anp: (everything, found) for anp, found in relevant.items() if found.any()})


def from_file(lake: Lake, location: str, seen: Collection[str] = ()) -> Judgements:
    """A list with the columns `anp`, `relevant`, and either `image_id` or one that locates the image.

    The `seen` images are left out.
    """
    listing, by_id = _open(location)
    headings = [header.plain(name) for name in listing.columns]
    anp_at, verdict_at = (_column(location, headings, role) for role in _HEADINGS)
    known = _image_ids(lake, by_id)
    verdicts: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for number, row in enumerate(listing.rows({}), 1):
        cells = [(cell or "").strip() for cell in row.cells]
        image = cells[headings.index("image_id")].lower() if by_id else row.source
        try:
            if (verdict := _VERDICTS.get(cells[verdict_at].lower())) is None:
                raise UsageError(f"{cells[verdict_at][:40]!r} is not a judgement; write 1 or 0")
            if image not in known:
                raise UsageError(f"the lake has no image {image!r}; ingest it first")
            if verdicts[make_anp(cells[anp_at]).name].setdefault(known[image], verdict) != verdict:
                raise UsageError("an earlier row judges the same image and pair the other way; keep one of the two")
        except UsageError as error:
            raise UsageError(f"Row {number} of {location}: {error}.") from None
    if learnt := {image_id for judged in verdicts.values() for image_id in judged if image_id in seen}:
        log.warning(f"{len(learnt):,} judged images are left out: a model has learnt from them.")
    unseen = {anp: {key: judged[key] for key in judged if key not in learnt} for anp, judged in verdicts.items()}
    return _gathered(location, unseen)


def _open(location: str) -> tuple[Listing, bool]:
    try:
        return open_list(location, "image_id"), True
    except UsageError:
        return open_list(location), False


def _column(location: str, headings: Sequence[str], role: str) -> int:
    if (name := next((name for name in _HEADINGS[role] if name in headings), None)) is None:
        raise UsageError(f"{location} has no column {role!r}. Give it a header like url,anp,relevant.")
    return headings.index(name)


def _image_ids(lake: Lake, by_id: bool) -> dict[str, str]:
    return {
        image_id if by_id else source: image_id
        for _, rows in lake.scan("photos", ["source", "image_id", "status"])
        for source, image_id, status in zip(*rows.to_pydict().values(), strict=True)
        if status == "ok"
    }


def _gathered(location: str, verdicts: Mapping[str, Mapping[str, bool]]) -> Judgements:
    image_ids = sorted({image_id for judged in verdicts.values() for image_id in judged})
    places = {image_id: place for place, image_id in enumerate(image_ids)}
    queries = {
        anp: (np.array([places[image_id] for image_id in judged]), np.array(list(judged.values())))
        for anp, judged in sorted(verdicts.items())
        if any(judged.values())
    }
    if not queries:
        raise UsageError(f"{location} judges no image relevant. Each pair needs at least one 1 under `relevant`.")
    if idle := sorted(verdicts.keys() - queries.keys()):
        log.warning(f"{len(idle):,} judged ANPs, such as {idle[0]}, have no relevant image and are left out.")
    return Judgements(image_ids, queries)
