"""Mean sentiment across the buckets of `--by`, with intervals."""

import math
from typing import Any

from scipy.special import stdtrit

from sentibank.report.scope import Scope, Section

FEW_IMAGES = 10


def comparison(scope: Scope) -> Section | None:
    if not scope.buckets:
        return None
    rows = [row | {"name": scope.buckets[row["key"]]} for row in summaries(scope, "bucket")]
    reach = max(abs(row[end]) for row in rows for end in ("low", "mean", "high") if row[end] is not None)
    values = {"by": scope.settings.by, "rows": rows, "reach": max(math.ceil(reach * 10), 1) / 10, "few": FEW_IMAGES}
    return Section("comparison", "Comparison", values)


def summaries(scope: Scope, key: str) -> list[dict[str, Any]]:
    """For each value of `key`: rows, shares of polarity, and the mean with its 95% interval.

    The standard error is clustered by near-duplicates, so posting one picture a thousand times adds no certainty.
    """
    rows = scope.rows(
        f"""WITH kins AS (
            SELECT {key} AS key, kin, count(*) AS n, sum(sentiment::DOUBLE) AS total,
                count_if(polarity = 'negative') AS negative, count_if(polarity = 'positive') AS positive
            FROM scored GROUP BY 1, 2
        ), means AS (SELECT key, sum(total) / sum(n) AS mean FROM kins GROUP BY key)
        SELECT key, mean, sum(n)::BIGINT AS n, count(*) AS kins, sum((total - n * mean) ** 2) AS squares,
            sum(negative) / sum(n) AS negative, sum(positive) / sum(n) AS positive,
            sum(n - negative - positive) / sum(n) AS neutral
        FROM kins JOIN means USING (key) GROUP BY key, mean ORDER BY key"""
    )
    return [row | _interval(row["mean"], row["squares"], row["n"], row["kins"]) for row in rows]


def _interval(mean: float, squares: float, rows: int, kins: int) -> dict[str, float | None]:
    if kins < 2:
        return {"low": None, "high": None}
    margin = stdtrit(kins - 1, 0.975) * math.sqrt(squares * kins / (kins - 1)) / rows
    return {"low": max(mean - margin, -1), "high": min(mean + margin, 1)}
