"""The saliency study, with the images whose objects agree most and least with the whole."""

import pyarrow.compute as pc

from sentibank.lake import schemas
from sentibank.report.scope import Scope, Section
from sentibank.saliency import subjects, wording
from sentibank.saliency.study import DEFAULTS

_PER_SIDE = 6
_LARGEST_TELLING_BOX = 0.6
"""A box that nearly fills the frame agrees trivially, and makes a poor example."""


def saliency(scope: Scope) -> Section | None:
    if not scope.lake.names(schemas.of_model("regions", scope.model.id)):
        return None
    images = subjects.subjects(scope.lake, scope.connection, scope.model)
    covered = scope.connection.sql("SELECT DISTINCT image_id FROM scored").to_arrow_table()["image_id"]
    images = images.filter(pc.is_in(images["image_id"], covered.combine_chunks()))
    threshold, sar = DEFAULTS.thresholds[0], pc.field("sar")
    agreeing = images.filter((sar <= threshold) & (pc.field("box_area") < _LARGEST_TELLING_BOX))
    sides = {
        "agree": agreeing.sort_by("image_id").slice(0, _PER_SIDE),
        "disagree": images.filter(sar > threshold).sort_by([("sar", "descending")]).slice(0, _PER_SIDE),
    }
    ids = [image_id for side in sides.values() for image_id in side["image_id"].to_pylist()]
    examples = {
        row["image_id"]: row
        for row in scope.rows(
            """SELECT image_id, any_value(scores.p_positive) AS whole,
                list({'corners': [x0, y0, x1, y1], 'label': printf('%.2f', regions.p_positive)} ORDER BY rank) AS boxes
            FROM regions JOIN scores USING (image_id) WHERE image_id IN ?::VARCHAR[] GROUP BY image_id""",
            ids,
        )
    }
    shown = {name: [row | examples[row["image_id"]] for row in side.to_pylist()] for name, side in sides.items()}
    values = {"tables": wording.text_tables(subjects.tables(images)), "legend": wording.LEGEND}
    return Section("saliency", "Saliency", values | {"sides": shown, "threshold": threshold}, ids)
