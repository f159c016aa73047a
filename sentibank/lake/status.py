"""A lake at a glance, from listings, footers and one small column."""

from collections import Counter
from typing import Any

from sentibank.lake import lease, schemas
from sentibank.lake.groups import ungrouped_shards
from sentibank.lake.lake import Lake
from sentibank.models import registry, scoring

_RECENT_RUNS = 10


def status(lake: Lake) -> dict[str, Any]:
    sizes: Counter[str] = Counter()
    for entry in lake.store.walk():
        sizes[entry.key.partition("/")[0]] += entry.size
    photos: Counter[str] = Counter()
    for _, rows in lake.scan("photos", ["status"]):
        photos.update({count["values"]: count["counts"] for count in rows["status"].value_counts().to_pylist()})
    images, current = lake.count("images"), lake.current_model
    models = [
        {
            "id": model["id"],
            "current": model["id"] == current,
            "scored": lake.count(schemas.of_model("scores", model["id"])),
        }
        for model in registry.stored(lake)
    ]
    writer = lease.holder(lake.store)
    return {
        "lake": lake.url,
        "bytes": sizes.total(),
        "bytes_by_table": {name: size for name, size in sizes.most_common() if "." not in name},
        "input_rows": lake.count("inputs"),
        "lists": len(lake.names("inputs")),
        "photos": {name: photos[name] for name in schemas.STATUSES if photos[name]},
        "images": images,
        "backlog": {
            "retry": photos["retry"],
            "ungrouped": lake.count("images", ungrouped_shards(lake)),
            "unscored": scoring.unscored_images(lake, current),
        },
        "models": models,
        "writer": writer and {name: writer[name] for name in ("command", "host", "pid", "since")},
        "runs": [
            row for _, rows in lake.scan("runs", names=lake.names("runs")[-_RECENT_RUNS:]) for row in rows.to_pylist()
        ],
    }
