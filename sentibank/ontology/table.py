"""Pairs from delimited text, with or without a header, as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sentibank.errors import UsageError
from sentibank.ontology.anps import PLUTCHIK, Anp, is_pair, make_anp

_DELIMITERS = "\t;|,"  # The comma comes last, since it may be a decimal mark.
_PROBED_LINES = 50
_HEADINGS = {
    "pair": ("anp", "anps", "anpname", "pair", "pairs", "adjectivenounpair", "adjectivenoun", "adjnoun", "concept"),
    "name": ("name", "label", "class", "phrase"),
    "adjective": ("adjective", "adjectives", "adj"),
    "noun": ("noun", "nouns"),
    "sentiment": ("sentiment", "sentimentvalue", "sentimentscore", "anpsentiment"),
    "vso": ("vsosentiment",),
    "score": ("score", "value", "valence", "polarity"),
    "derived": ("derived",),
    "emotion": ("emotion",),
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?")
_BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")

_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Entry:
    """A pair as a file gives it, with its place for error messages."""

    place: str
    name: str
    sentiment: float | None = None
    emotion: str | None = None
    derived: bool = False

    def to_anp(self) -> Anp:
        """A value marked as derived counts as the user's own once they have changed it."""
        try:
            if self.derived and (anp := make_anp(self.name, None, self.emotion)).sentiment == self.sentiment:
                return anp
            return make_anp(self.name, self.sentiment, self.emotion)
        except UsageError as error:
            raise UsageError(f"{self.place}: {error}") from None


def table_entries(text: str) -> Iterator[Entry]:
    """Rows above a header are a title. With no header, the columns are a pair and perhaps its value."""
    lines = io.StringIO(text, newline=None).readlines()
    top = [line for line in lines if line.strip() and not line.startswith("#")][:_PROBED_LINES]
    delimiters = sorted(_DELIMITERS, key=lambda mark: -sum(mark in line for line in top))
    for delimiter in delimiters:
        rows = _rows(lines, delimiter)
        for index, (_, cells) in enumerate(rows[:_PROBED_LINES]):
            if _is_header(cells):
                return _under_header(rows[index], rows[index + 1 :])
    return _without_header([row for row in _rows(lines, delimiters[0]) if not row[1][0].startswith(("#", "sep="))])


def _rows(lines: list[str], delimiter: str) -> list[_Row]:
    """The rows that hold anything, each with the line that it starts on."""
    reader = csv.reader([*lines, "\n"], delimiter=delimiter, skipinitialspace=True)
    rows: list[_Row] = []
    line = 1
    with suppress(csv.Error):
        for cells in reader:
            if not cells and reader.line_num > len(lines):  # The added blank line, unless a quote swallowed it.
                return [row for row in rows if any(row[1])]
            rows.append((line, [cell.strip() for cell in cells]))
            if reader.line_num <= len(lines):
                line = reader.line_num + 1
    raise UsageError(f"line {line}: a quote is never closed; close it or remove it")


def _role(heading: str) -> str | None:
    return _ROLES.get(re.sub(r"\(.*\)|[\s_#-]", "", heading.lower()))


def _is_header(cells: list[str]) -> bool:
    roles = {_role(cell) for cell in cells}
    return bool(roles & {"pair", "name"}) or roles >= {"adjective", "noun"}


def _under_header(header: _Row, rows: list[_Row]) -> Iterator[Entry]:
    header_line, headings = header
    roles = [_role(heading) for heading in headings]
    choices = (("pair",), ("adjective", "noun"), ("name",))
    naming = next(choice for choice in choices if all(role in roles for role in choice))
    valuing = next((role for role in ("sentiment", "vso", "score") if role in roles), "sentiment")
    for role in (*naming, valuing):
        if roles.count(role) > 1:
            rivals = " and ".join(repr(heading) for heading in headings if _role(heading) == role)
            raise UsageError(f"line {header_line}: the columns {rivals} mean the same; rename or remove one")
    if valuing not in roles:
        _refuse_unnamed_values(header, rows)
    for line, cells in rows:
        if cells == headings or cells[0].startswith("# "):
            continue
        if any(cells[len(headings) :]):
            raise UsageError(f"line {line}: more cells than the header has; write 0.5 for 0,5, and quote other commas")
        row = dict(zip(roles, cells, strict=False))
        if not all(row.get(role) for role in naming):
            raise UsageError(f"line {line}: the {' or '.join(naming)} is missing; fill it in or remove the row")
        limit = 2 if valuing == "vso" else 1
        value = _value(row.get(valuing, ""), line, limit)
        emotion = row.get("emotion", "").lower()
        yield Entry(
            place=f"line {line}",
            name=" ".join(row[role] for role in naming),
            sentiment=None if value is None else value / limit,
            emotion=emotion if emotion in PLUTCHIK else None,
            derived=row.get("derived", "").lower() in ("true", "yes", "1"),
        )


def _refuse_unnamed_values(header: _Row, rows: list[_Row]) -> None:
    """Values under an unknown heading are probably sentiment if they are signed, or the only fractions there are."""
    line, headings = header
    columns = {}
    for index, heading in enumerate(headings):
        cells = [row[index] for _, row in rows if len(row) > index and row[index]]
        numbers = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
        if numbers and len(numbers) == len(cells) and max(map(abs, numbers)) <= 2:
            columns[heading] = numbers
    for heading, numbers in columns.items():
        if min(numbers) < 0 or (len(columns) == 1 and not all(number.is_integer() for number in numbers)):
            raise UsageError(f"line {line}: name the column {heading!r} sentiment if that is what it is, or remove it")


def _without_header(rows: list[_Row]) -> Iterator[Entry]:
    """MVSO's `pair,score` among others. Values beyond 1 show that the file is on VSO's scale of -2 to 2."""
    if _starts_with_title(rows):
        raise UsageError(f"line {rows[0][0]}: a title or a pair? Remove it, or add a header like anp,sentiment")
    found = []
    for line, cells in rows:
        name, *rest = [cell for cell in cells if cell]
        if rest and not is_pair(name) and is_pair(f"{name} {rest[0]}") and rest[0][0].isalpha():
            name = f"{name} {rest.pop(0)}"
        if len(rest) > 1 or (rest and rest[0][0].isalpha() and rest[0].lower() not in _BLANKS):
            raise UsageError(f"line {line}: can't tell the columns apart; name them in a header, like anp,sentiment")
        found.append((line, name, _value("".join(rest), line, limit=2)))
    scale = 2 if any(abs(value or 0) > 1 for _, _, value in found) else 1
    for line, name, value in found:
        yield Entry(f"line {line}", name, None if value is None else value / scale)


def _starts_with_title(rows: list[_Row]) -> bool:
    """A few words alone, above rows that all spell their pairs with underscores."""
    spelt = ["_" in "".join(cells) for _, cells in rows]
    return len(rows) > 2 and not any(rows[0][1][1:]) and not spelt[0] and all(spelt[2:])


def _value(cell: str, line: int, limit: int) -> float | None:
    text = cell.lower().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-").removeprefix("'")
    if text in _BLANKS:
        return None
    if not _NUMBER.fullmatch(text):
        raise UsageError(f"line {line}: the sentiment {cell[:60]!r} is not a number; write one like -0.5, or none")
    value = float(text.replace(",", "."))
    if abs(value) > limit:
        other = ", or name the column vso_sentiment if it runs from -2 to 2" if abs(value) <= 2 else ""
        raise UsageError(f"line {line}: the sentiment {cell} is out of range; rescale to between -1 and 1{other}")
    return value
