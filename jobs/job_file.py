"""The TOML file that `sentibank nightly` runs."""

import io
import tomllib
from datetime import UTC, date, datetime, timedelta

from pydantic import Field

from jobs.options import validated
from pipelines.run import Job
from sentibank.errors import UsageError
from sentibank.sources import dated, flickr
from sentibank.sources.listing import absolute
from sentibank.storage import SCHEME, read_bytes
from sentibank.text import open_text


class NightlyJob(Job):
    failure_budget: float | None = Field(0.25, ge=0, le=1)
    skip_empty: bool = True
    lookback_days: int | None = Field(None, ge=0, le=36_500)
    """How many days back a source with a date is looked for. By default, all."""
    address: str | None = None
    """A Ray cluster's dashboard. With one, the job is submitted there."""


def read_job(location: str) -> NightlyJob:
    """Relative paths in the file start from its folder."""
    try:
        values = tomllib.loads(open_text(io.BytesIO(read_bytes(location))).read())
    except (FileNotFoundError, IsADirectoryError):
        raise UsageError(f"There is no job file at {location}. See examples/nightly.toml.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise UsageError(f"{location} is not valid TOML: {error}.") from None
    values |= {key: [values[key]] for key in ("sources", "stages") if isinstance(values.get(key), str)}
    job = validated(NightlyJob, values, lambda place: f"{'.'.join(place)} in {location}")
    if "ingest" in job.stages and not job.sources:
        raise UsageError(f'{location} has no sources. Add sources = ["..."], or leave "ingest" out of stages.')
    if "{date" in job.lake:
        raise UsageError(f"{location} has a date in `lake`. One lake serves every night; only sources take {{date}}.")
    folder = absolute(location).rpartition("/")[0]

    def placed(text: str) -> str:
        if text.startswith(flickr.PREFIX):
            term = text.removeprefix(flickr.PREFIX)
            return f"{flickr.PREFIX}@{placed(term[1:])}" if term.startswith("@") and "." in term else text
        return text if not text or SCHEME.match(text) or text.startswith(("/", "~")) else f"{folder}/{text}"

    paths = {"lake": placed(job.lake), "sources": tuple(map(placed, job.sources))}
    return job.model_copy(update=paths | {"ontology": job.ontology and placed(job.ontology)})


def for_tonight(job: NightlyJob) -> NightlyJob:
    """With each dated source replaced by its days so far, so that a missed night catches up."""
    today = max(datetime.now(UTC).date(), date.today())
    first = date.min if job.lookback_days is None else today - timedelta(job.lookback_days)
    return job.model_copy(
        update={"sources": tuple(day for text in job.sources for day in dated.expand(text, first, today))}
    )
