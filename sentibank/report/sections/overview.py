"""The figures of all rows together: totals, distributions and failures."""

from typing import Any

from sentibank.lake.schemas import EMOTIONS
from sentibank.report.scope import Scope, Section
from sentibank.report.sections.comparison import summaries

_BINS = 20
_MOST_CAUSES = 20


def totals(scope: Scope) -> dict[str, Any]:
    [counts] = scope.rows(
        "SELECT count(*) AS listed, count(DISTINCT image_id) FILTER (sentiment NOTNULL) AS images FROM covered"
    )
    return counts | summaries(scope, "0")[0]


def distributions(scope: Scope) -> Section:
    rows = scope.rows(
        f"""SELECT least(floor((sentiment + 1) / 2 * {_BINS}), {_BINS - 1})::INT AS bin, polarity, count(*) AS n
        FROM scored GROUP BY ALL"""
    )
    bins = []
    for index in range(_BINS):
        parts = {row["polarity"]: row["n"] for row in rows if row["bin"] == index}
        low, high = (2 * edge / _BINS - 1 for edge in (index, index + 1))
        bins.append({"low": low, "high": high, "parts": parts, "n": sum(parts.values())})
    found = {row["emotion"]: row["n"] for row in scope.rows("SELECT emotion, count(*) AS n FROM scored GROUP BY 1")}
    emotions = sorted(((name, found.get(name, 0)) for name in EMOTIONS), key=lambda pair: -pair[1])
    return Section("distributions", "Overview", {"bins": bins, "emotions": emotions if emotions[0][1] else []})


def failures(scope: Scope) -> Section:
    causes = scope.rows(
        f"""SELECT *, sum(n) OVER ()::BIGINT AS total FROM (
            SELECT CASE WHEN status = 'ok' THEN 'not scored' ELSE coalesce(status, 'not fetched') END AS status,
                CASE WHEN status = 'ok' OR status ISNULL THEN 'a run is unfinished' ELSE reason END AS reason,
                count(*) AS n
            FROM covered WHERE sentiment ISNULL GROUP BY 1, 2
        ) ORDER BY n DESC, status, reason LIMIT {_MOST_CAUSES}"""
    )
    others = causes[0]["total"] - sum(cause["n"] for cause in causes) if causes else 0
    return Section("failures", "Failures", {"causes": causes, "others": others})
