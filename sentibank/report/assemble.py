"""The whole of `report`. A section is a function in `sections/` and a template of the same name."""

import os

from sentibank.export.destination import publishing_page
from sentibank.lake.duck import sql_errors
from sentibank.lake.lake import Lake, Location, open_lake
from sentibank.models import registry
from sentibank.models.scoring import warn_of_unscored
from sentibank.report import page
from sentibank.report.photos import look_up
from sentibank.report.scope import open_scope
from sentibank.report.sections import anps, comparison, images, overview, saliency
from sentibank.report.settings import ReportSettings

SECTIONS = (
    overview.distributions,
    images.extremes,
    comparison.comparison,
    anps.commonest,
    anps.distinctive,
    saliency.saliency,
    images.gallery,
    overview.failures,
)
"""In the page's order. One that has nothing to say returns None."""


def write_report(lake: Lake | Location, location: Location, settings: ReportSettings | None = None) -> None:
    lake, settings = open_lake(lake), settings or ReportSettings()
    model = registry.load(lake, settings.model)
    warn_of_unscored(lake, model.id)
    with sql_errors(), publishing_page(lake, os.fspath(location)) as sink, lake.connect(model.id) as connection:
        scope = open_scope(lake, model, settings, connection)
        sections = [section for make in SECTIONS if (section := make(scope))]
        photos = look_up(lake, connection, model, {image_id for section in sections for image_id in section.image_ids})
        values = {"title": settings.title, "where": settings.where, "totals": overview.totals(scope)}
        sink.write(page.render("report.html", model, photos, values | {"sections": sections}))
