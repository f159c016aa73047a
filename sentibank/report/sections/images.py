"""The sections that are mostly pictures: the two ends of the scale, and a sample to filter and sort."""

from sentibank.models.head import POLARITIES
from sentibank.report.scope import Scope, Section

_PER_LINE = 6


def extremes(scope: Scope) -> Section:
    """Whole lines of images, one for each group of near-duplicates, and none at both ends."""
    ends = {}
    for name, pick, order in (("positive", "max", "DESC"), ("negative", "min", "ASC")):
        rows = scope.rows(
            f"""SELECT {pick}({{'sentiment': sentiment, 'image_id': image_id}}) AS best FROM scored
            WHERE sentiment {">=" if name == "positive" else "<"} 0 GROUP BY kin
            ORDER BY best {order} LIMIT {2 * _PER_LINE}"""
        )
        ends[name] = [row["best"]["image_id"] for row in rows[: max(len(rows) // _PER_LINE, 1) * _PER_LINE]]
    return Section("extremes", "Extremes", {"ends": ends}, [*ends["positive"], *ends["negative"]])


def gallery(scope: Scope) -> Section | None:
    """An id is a hash, so the lowest ids are a random sample, and the same one every time."""
    rows = scope.rows(
        f"""SELECT image_id, any_value(emotion) AS emotion, list(DISTINCT bucket) AS buckets FROM scored
        WHERE image_id IN (SELECT DISTINCT image_id FROM scored ORDER BY image_id LIMIT {scope.settings.sample})
        GROUP BY image_id ORDER BY image_id"""
    )
    emotions = sorted({row["emotion"] for row in rows} - {None})
    values = {
        "rows": rows,
        "by": scope.settings.by,
        "buckets": dict(enumerate(scope.buckets)),
        "polarities": {name: name for name in POLARITIES},
        "emotions": {name: name for name in emotions},
    }
    return Section("gallery", "Gallery", values, [row["image_id"] for row in rows]) if rows else None
