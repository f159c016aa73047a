"""The study's tables as rows of short text, for the terminal and the report alike."""

from typing import Any, NamedTuple

import pyarrow as pa

LEGEND = (
    "DR is in per cent, with its 95% interval. n counts the images with a box and that attribute. "
    "'Same area' compares only boxes of about equal size. ? marks a cell too small to read."
)


class TextTable(NamedTuple):
    title: str
    names: list[str]
    rows: list[list[Any]]


def text_tables(tables: dict[str, pa.Table]) -> list[TextTable]:
    """A study by groups keeps to Tables 1 and 2 at the first threshold; its Parquet files have the rest."""
    counts, shares, agreement, ratios, mixes = (table.to_pylist() for table in tables.values())
    if not agreement:
        return []
    thresholds = list(dict.fromkeys(row["threshold"] for row in agreement))
    first, grouped = thresholds[0], "group" in counts[0]
    lead = ["group"] * grouped

    def agreeing(rows: list[dict[str, Any]], threshold: float) -> list[dict[str, Any]]:
        return [row for row in rows if row["partition"] == "agree" and row["threshold"] == threshold]

    def in_detail(title: str, rows: list[dict[str, Any]]) -> TextTable:
        cells = [
            [
                *(row[key] for key in lead),
                row["attribute"],
                row["out_of"],
                _range(row, "dr"),
                _range(row, "dr_within_area"),
            ]
            for row in agreeing(rows, first)
        ]
        return TextTable(f"{title} at {first:g}: DR in 'agree'", [*lead, "attribute", "n", "DR", "same area"], cells)

    names = [*lead, "images", "with a box", "objects", "per image", "per image with a box"]
    result = [TextTable("Table 1: salient objects", names, [list(row.values()) for row in counts])]
    if grouped:
        cells = [[row["group"], row["out_of"], _range(row, "share")] for row in agreeing(agreement, first)]
        return [
            *result,
            TextTable(f"Per cent that agree at {first:g}", ["group", "n", "agree"], cells),
            in_detail("Table 2", ratios),
        ]
    attributes = list(dict.fromkeys(row["attribute"] for row in shares))
    by_part: dict[str, list[Any]] = {}
    for row in shares:
        by_part.setdefault(row["partition"], [row["partition"], row["out_of"]]).append(_value(row, "share"))
    title = f"Figures 4 and 5: per cent with each attribute, split at {shares[0]['threshold']:g}"
    result.append(TextTable(title, ["images", "n", *attributes], list(by_part.values())))
    lines = []
    for margin in agreement:
        same = [
            row for row in ratios if (row["threshold"], row["partition"]) == (margin["threshold"], margin["partition"])
        ]
        lines.append(
            [
                margin["partition"],
                f"{margin['threshold']:g}",
                _value(margin, "share"),
                *(_value(row, "dr") for row in same),
            ]
        )
    result.append(
        TextTable(
            "Table 2: DR by threshold",
            ["partition", "SAR", "share", *attributes],
            sorted(lines, key=lambda line: line[0]),
        )
    )
    return [*result, in_detail("Table 2", ratios), in_detail("Table 3", mixes)]


def _percent(value: float, name: str) -> str:
    return f"{100 * value:{'' if name == 'share' else '+'}.1f}"


def _value(row: dict[str, Any], name: str) -> str:
    return "-" if row[name] is None else _percent(row[name], name) + " ?" * row["too_small"]


def _range(row: dict[str, Any], name: str) -> str:
    if row[f"{name}_low"] is None:
        return _value(row, name)
    return f"{_value(row, name)} ({_percent(row[f'{name}_low'], name)} to {_percent(row[f'{name}_high'], name)})"
