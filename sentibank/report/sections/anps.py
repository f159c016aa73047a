"""The pairs that are seen most, and those that set one part of the rows apart from the rest."""

from typing import Any

from sentibank.report.scope import LEADING_ANPS, Scope, Section

_COMMONEST, _EXAMPLES = 9, 3
_MOST_SIDES, _PER_SIDE = 9, 3


def commonest(scope: Scope) -> Section:
    pairs = scope.rows(
        f"""SELECT anp, count(*) AS n FROM mentions GROUP BY anp
        ORDER BY n DESC, round(sum(probability), 4) DESC, anp LIMIT {_COMMONEST}"""
    )
    values = {anp.name: anp.sentiment for anp in scope.model.head.anps}
    examples = _examples(scope, "''", [("", pair["anp"]) for pair in pairs])
    pairs = [pair | {"sentiment": values[pair["anp"]], "examples": examples["", pair["anp"]]} for pair in pairs]
    shown = [image_id for pair in pairs for image_id in pair["examples"]]
    return Section("commonest", "Common pairs", {"pairs": pairs, "leading": LEADING_ANPS}, shown)


def distinctive(scope: Scope) -> Section | None:
    """Ranked by the z-score of the gap between a pair's share on one side and on all the others.

    Near-duplicates count once, or one viral picture would be the most distinctive thing about its side.
    """
    by_bucket = len(scope.buckets) > 1
    side = "bucket::VARCHAR" if by_bucket else "coalesce(emotion, polarity)"
    rows = scope.rows(
        f"""WITH sides AS (
            SELECT {side} AS side, count(DISTINCT kin) AS size, sum(size) OVER () AS everyone FROM scored GROUP BY 1
            ORDER BY size DESC, side LIMIT {_MOST_SIDES}
        ), counts AS (
            SELECT {side} AS side, anp, count(DISTINCT kin) AS n, sum(n) OVER (PARTITION BY anp) AS overall,
                round(sum(probability), 4) AS weight
            FROM mentions GROUP BY 1, 2
        )
        SELECT side, size, anp, n / size AS share, (overall - n) / (everyone - size) AS elsewhere,
            (share - elsewhere) / sqrt(overall * (1 - overall / everyone) / size / (everyone - size)) AS z
        FROM counts JOIN sides USING (side) WHERE size < everyone AND share > elsewhere
        QUALIFY row_number() OVER (PARTITION BY side ORDER BY z DESC, weight DESC, anp) <= {_PER_SIDE}
        ORDER BY {"side::INT" if by_bucket else "size DESC, side"}, z DESC, weight DESC, anp"""
    )
    if not rows:
        return None
    examples = _examples(scope, side, [(row["side"], row["anp"]) for row in rows])
    sides: dict[str, list[dict[str, Any]]] = {}
    shown: list[str] = []
    for row in rows:
        found = examples[row["side"], row["anp"]]
        shown.append(next((image_id for image_id in found if image_id not in shown), found[0]))
        name = scope.buckets[int(row["side"])] if by_bucket else row["side"]
        sides.setdefault(name, []).append(row | {"example": shown[-1]})
    values = {"sides": sides, "by": scope.settings.by if by_bucket else "feeling"}
    return Section("distinctive", "Distinctive pairs", values, shown)


def _examples(scope: Scope, side: str, wanted: list[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
    """For each side and pair, the images that show it most surely, no two of them near-duplicates."""
    rows = scope.rows(
        f"""SELECT side, anp, max(best, {_EXAMPLES}) AS examples FROM (
            SELECT {side} AS side, anp, max({{'probability': probability, 'image_id': image_id}}) AS best
            FROM mentions WHERE anp IN (SELECT unnest($1)) GROUP BY 1, 2, kin
        ) GROUP BY side, anp""",
        [anp for _, anp in wanted],
    )
    return {(row["side"], row["anp"]): [best["image_id"] for best in row["examples"]] for row in rows}
