"""Every query in docs/sql.md runs, on a lake that has what it asks about."""

import re

import pytest

from sentibank.fitting.fit import fit
from sentibank.fitting.settings import FitSettings
from sentibank.lake.lake import Lake
from tests.support import ROOT
from tests.support.pictures import encoded, picture
from tests.support.planted import planted_lake, posts

RECIPES = re.findall(
    r"^### (.*?)\n.*?```sql\n(.*?)```", (ROOT / "docs" / "sql.md").read_text(), re.DOTALL | re.MULTILINE
)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recipes")
    (folder / "0.png").write_bytes(encoded(picture(0), "PNG"))
    listed = [
        {"file": row["file"], "brand": row["pet"], "likes": row["likes"].replace(",", "")}
        | {"posted": f"2025-0{1 + n % 3}-04", "mood": row["mood"] if n % 4 else ("negative", "")[n % 8 // 4]}
        for n, row in enumerate(posts(40))
    ]
    others = [listed[0] | {"file": name} for name in ("0.png", "gone.jpg")]
    lake = Lake(planted_lake(folder / "lake", folder, listed + others))
    fit(lake, FitSettings(target="mood", name="mood"))
    return lake


@pytest.mark.parametrize("sql", [pytest.param(sql, id=title) for title, sql in RECIPES])
def test_a_recipe_gives_rows_with_values(cli, lake, sql):
    first, *_ = cli("query", "--lake", lake.url, "--format", "json", sql).json
    assert None not in first.values()
