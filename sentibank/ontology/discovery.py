"""Finds the pairs that a lake's publishers use, and labels their photos with them (Borth et al. 2013)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import Field

from sentibank.errors import UsageError
from sentibank.lake import inputs, photos, schemas
from sentibank.lake.lake import Lake, LakeWriter
from sentibank.ontology import phrases, words
from sentibank.ontology.anps import PLUTCHIK, Anp, make_anp, normalise_name
from sentibank.settings import Settings

_EMOTION = re.compile(rf"\b({'|'.join(PLUTCHIK)})\b")
_SINGULAR_SHARE = 0.1
"""A pair is named in the singular unless that is rarer than this, as it is for `blue_eyes`."""


class DiscoverySettings(Settings):
    columns: tuple[str, ...] = ()
    """Text columns of the user's lists. By default tags, titles and descriptions."""
    min_publishers: int = Field(3, ge=1)
    min_sentiment: float = Field(0, ge=0, le=1)
    """The least strength, positive or negative."""


@dataclass
class Evidence:
    """What the lake says about one pair, in the singular and the plural."""

    sources: set[str] = field(default_factory=set)
    publishers: set[str] = field(default_factory=set)
    spellings: Counter[str] = field(default_factory=Counter)
    as_name: Counter[bool | None] = field(default_factory=Counter)
    emotions: set[tuple[str, str]] = field(default_factory=set)
    """Each emotion that stood beside it, with the publisher."""

    def emotion_counts(self) -> Counter[str]:
        return Counter(emotion for emotion, _ in sorted(self.emotions))


@dataclass(frozen=True)
class Discovery:
    pairs: dict[Anp, Evidence]
    """The best supported first."""
    dropped: Counter[str]
    without_owner: int
    """Photos with text and no owner. Each counts as a publisher of its own."""

    def columns(self) -> dict[str, list[int]]:
        """Each pair's support, and how many of its publishers also named each emotion."""
        found = self.pairs.values()
        counts = [evidence.emotion_counts() for evidence in found]
        support = {"publishers": [len(one.publishers) for one in found], "photos": [len(one.sources) for one in found]}
        return support | {emotion: [count[emotion] for count in counts] for emotion in PLUTCHIK}


def discover(lake: Lake, settings: DiscoverySettings) -> Discovery:
    texts, listed = _cells(lake, _text_columns(lake, settings.columns)), _listed_labels(lake)
    evidence: defaultdict[tuple[str, str], Evidence] = defaultdict(Evidence)
    with_text = without_owner = 0
    for _, rows in lake.scan("photos", ["source", "status", "image_id", "owner", "title", "tags"]):
        for source, status, image_id, owner, title, tags in zip(*rows.to_pydict().values(), strict=True):
            prose = [*texts.get(source, ()), *([title] if title and not settings.columns else [])]
            tags = tags if tags and (not settings.columns or "tags" in map(str.lower, settings.columns)) else []
            if status != "ok" or not (prose or tags):
                continue
            with_text, without_owner = with_text + 1, without_owner + (not owner)
            publisher = owner.casefold() if owner else image_id
            emotions = _EMOTION.findall(" ".join([*prose, *tags, *listed.get(source, ())]).lower())
            for adjective, noun, as_name in _mentions(prose, tags):
                found = evidence[adjective, words.singular(noun)]
                found.as_name[as_name] += 1
                if not as_name:
                    found.sources.add(source)
                    found.publishers.add(publisher)
                    found.spellings[f"{adjective}_{noun}"] += 1
                    found.emotions.update((emotion, publisher) for emotion in emotions)
    if not with_text:
        raise UsageError("No photo in the lake has tags, a title or a description. Name a text column with --column.")
    return Discovery(*_select(evidence, set().union(*listed.values()), settings), without_owner)


def label_photos(lake: LakeWriter, discovery: Discovery) -> int:
    """Replace the labels that an earlier discovery gave, keep those from lists, and count the photos that have one."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for anp, evidence in sorted(discovery.pairs.items(), key=lambda pair: pair[0].name):
        for source in evidence.sources:
            found[source].append(anp.name)
    listed = _listed_labels(lake)
    for name, rows in lake.scan("photos"):
        changed = []
        for row in rows.to_pylist():
            if (new := found.get(row["source"])) != row["found_labels"]:
                only_found = set(row["found_labels"] or ()) - listed.get(row["source"], set())
                labels = sorted((set(row["labels"] or ()) - only_found).union(new or ()))
                changed.append(row | {"found_labels": new, "labels": labels or None})
        if changed:
            photos.upsert(lake, name, changed)
    return len(found)


def _mentions(prose: Iterable[str], tags: Iterable[str]) -> Iterator[phrases.Mention]:
    for text in prose:
        yield from phrases.in_text(text)
    for tag in tags:
        yield from phrases.in_tag(tag)


def _select(
    evidence: Mapping[tuple[str, str], Evidence], listed: set[str], settings: DiscoverySettings
) -> tuple[dict[Anp, Evidence], Counter[str]]:
    pairs: dict[Anp, Evidence] = {}
    dropped: Counter[str] = Counter()
    for pair, found in sorted(evidence.items(), key=lambda item: (-len(item[1].publishers), item[0])):
        if found.as_name[True] > found.as_name[False] or pair in words.well_known_names():
            dropped["named entities"] += 1
        elif len(found.publishers) < settings.min_publishers:
            dropped[f"used by fewer than {settings.min_publishers} publishers"] += 1
        else:
            emotion = next((emotion for emotion, _ in found.emotion_counts().most_common(1)), None)
            anp = make_anp(_spelling("_".join(pair), found.spellings, listed), None, emotion)
            if abs(anp.sentiment) < settings.min_sentiment:
                dropped[f"with a sentiment weaker than {settings.min_sentiment:g}"] += 1
            else:
                pairs[anp] = found
    return pairs, dropped


def _spelling(singular: str, spellings: Counter[str], listed: set[str]) -> str:
    """A label that the user's lists already give keeps its spelling, so that it doesn't become two classes."""
    if known := sorted(listed & {singular, *spellings}):
        return known[0]
    if spellings[singular] >= _SINGULAR_SHARE * spellings.total():
        return singular
    return max(sorted(spellings), key=spellings.__getitem__)


def _text_columns(lake: Lake, wanted: Sequence[str]) -> list[str]:
    schemas_of_lists = (schema for _, schema in inputs.catalog(lake).values())
    known = sorted({name for schema in schemas_of_lists for name in schema.names[len(schemas.INPUTS) :]})
    for name in wanted:
        if name.lower() not in map(str.lower, known):
            raise UsageError(f"No list in the lake has a column {name!r}. They have: {', '.join(known) or 'none'}.")
    return [name.lower() for name in wanted if name.lower() != "tags"] if wanted else ["description"]


def _cells(lake: Lake, columns: Sequence[str]) -> dict[str, set[str]]:
    """What any list holds for each source under these lower-case headings."""
    cells: defaultdict[str, set[str]] = defaultdict(set)
    for name in lake.names("inputs"):
        file = lake.open("inputs", name)
        for column in (column for column in file.schema_arrow.names if column.lower() in columns):
            for batch in file.iter_batches(columns=["source", column]):
                for source, text in zip(*batch.to_pydict().values(), strict=True):
                    if text:
                        cells[source].add(text)
    return cells


def _listed_labels(lake: Lake) -> dict[str, set[str]]:
    return {
        source: {normalise_name(piece.strip(" \"'[]")) for cell in cells for piece in re.split("[,;|]", cell)}
        for source, cells in _cells(lake, ("anp", "pair")).items()
    }
