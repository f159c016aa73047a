"""Ontology files: the built-in list, the published ones, and a user's own."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from sentibank import storage
from sentibank.errors import UsageError
from sentibank.ontology.anps import Anp, make_anp
from sentibank.ontology.table import Entry, table_entries
from sentibank.text import open_text

MAX_BYTES = 10_000_000
MAX_PAIRS = 50_000
TIMEOUT_SECONDS = 30

_WRITTEN = ("anp", "sentiment", "derived", "emotion")
_VSO_PAIR = re.compile(r"\s*([^\s\[]+)\s+\[sentiment:\s*([-+]?\d*\.?\d+)\]")
_VSO_ADJECTIVE = re.compile(r"\s*\d+\.\s")


@cache
def default_ontology() -> tuple[Anp, ...]:
    """The project's own list, with model-labelled sentiment values and emotions."""
    anps: list[Anp] = []
    emotion = None
    for line in Path(__file__).with_name("default.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            emotion = None if line == "[everyday]" else line.strip("[]")
        elif line and not line.startswith("#"):
            value, names = line.split(maxsplit=1)
            anps += [make_anp(name, float(value), emotion) for name in names.split(",")]
    return tuple(anps)


def read_ontology(location: str) -> tuple[Anp, ...]:
    """The pairs at a path, an `s3://` address or a URL, in the file's order. The content decides the format."""
    data = _fetch(location)
    try:
        if len(data) > MAX_BYTES:
            raise UsageError(f"it is over the limit of {MAX_BYTES // 10**6} MB; keep only the pairs and their values")
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")):
            raise UsageError("it is not a text file; save it as CSV")
        return _distinct(_entries(open_text(io.BytesIO(data)).read()))
    except (UsageError, UnicodeError) as error:
        raise UsageError(f"can't read the ontology {location}: {error}") from None


def ontology_csv(anps: Sequence[Anp], extra_columns: Mapping[str, Sequence[object]]) -> bytes:
    """A file that `read_ontology` reads back unchanged. Each extra column has one value per pair."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*_WRITTEN, *extra_columns])
    for anp, *values in zip(anps, *extra_columns.values(), strict=True):
        writer.writerow([anp.name, anp.sentiment, str(anp.derived).lower(), anp.emotion, *values])
    return text.getvalue().encode()


def check_replaceable(location: str) -> None:
    """A discovered list may be written over an earlier one, but not over anything that a person has put in the file."""
    store, name = storage.split(location)
    if not (entry := store.stat(name)) or not entry.size:
        return
    with suppress(UsageError):
        if store.read(name).startswith(",".join(_WRITTEN).encode()) and all(a.derived for a in read_ontology(location)):
            return
    raise UsageError(f"{location} holds work of your own, which a build would lose. Choose another --output.")


def _fetch(location: str) -> bytes:
    from http.client import HTTPException
    from urllib.request import urlopen

    try:
        if not location.lower().startswith(("http://", "https://")):
            with storage.open_file(location) as file:
                return file.read(MAX_BYTES + 1)
        with urlopen(location, timeout=TIMEOUT_SECONDS) as response:
            data = response.read(MAX_BYTES + 1)
            if response.length and len(data) <= MAX_BYTES:
                raise OSError("the download was cut short")
            return data
    except (OSError, ValueError, HTTPException) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"can't open the ontology {location}: {cause}; check the path or URL") from None


def _entries(text: str) -> Iterable[Entry]:
    start = text.lstrip()[:1]
    if start == "<":
        raise UsageError("it is a web page; give the address of the raw file")
    if start in ("[", "{"):
        return _json_entries(text)
    lines = text.splitlines()
    return _vso_entries(lines) if any(_VSO_PAIR.match(line) for line in lines) else table_entries(text)


def _json_entries(text: str) -> list[Entry]:
    """The class list of the released DeepSentiBank."""
    fix = 'write a list of names, like ["happy_dog", "dark_street"]'
    try:
        names = json.loads(text)
    except json.JSONDecodeError as error:
        raise UsageError(f"line {error.lineno}: {error.msg}; {fix}") from None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UsageError(f"this JSON holds more than names; {fix}, or use CSV")
    return [Entry(f"item {number}", name) for number, name in enumerate(names, 1)]


def _vso_entries(lines: list[str]) -> Iterator[Entry]:
    """VSO's listing: a preamble, then pairs valued from -2 to 2 under numbered adjectives."""
    in_preamble = True
    for number, line in enumerate(lines, 1):
        if _VSO_ADJECTIVE.match(line):
            in_preamble = False
        elif (match := _VSO_PAIR.match(line)) and abs(float(match[2])) <= 2:
            in_preamble = False
            yield Entry(f"line {number}", match[1], float(match[2]) / 2)
        elif line.strip() and (match or not in_preamble):
            raise UsageError(f"line {number}: write it like 'happy_dog [sentiment: 1.5]', with a value from -2 to 2")


def _distinct(entries: Iterable[Entry]) -> tuple[Anp, ...]:
    """A pair that is repeated with the same value keeps its first place."""
    found: dict[str, tuple[str, Anp]] = {}
    for entry in entries:
        anp = entry.to_anp()
        first_place, first = found.setdefault(anp.name, (entry.place, anp))
        if first.sentiment != anp.sentiment:
            raise UsageError(f"{entry.place}: {anp.name} has another sentiment at {first_place}; keep one of the two")
        if len(found) > MAX_PAIRS:
            raise UsageError(f"{entry.place}: the limit is {MAX_PAIRS:,} pairs; shorten the list")
    if not found:
        raise UsageError("it holds no pairs; write one a line, like happy_dog")
    return tuple(anp for _, anp in found.values())
