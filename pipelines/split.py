"""The split stage. It reads only labels and group ids, so one process does it."""

from sentibank.lake.groups import group_new_images
from sentibank.lake.runs import Run, recorded
from sentibank.lake.writing import writing
from sentibank.training.sides import SplitSettings
from sentibank.training.split import SplitReport, write_split


def split(location: str, settings: SplitSettings) -> SplitReport:
    with writing(location, "split") as lake, recorded(lake, Run("split", settings.model_dump())):
        group_new_images(lake)  # An ingest that was killed may have left some without a group.
        return write_split(lake, settings)
