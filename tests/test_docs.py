"""The manual against the product: its commands run, its links lead somewhere, and its columns are the real ones."""

import re
import shlex
import shutil

import pytest

from sentibank.lake import schemas
from tests.support import EXAMPLES, PHOTOS, ROOT
from tests.support.commands import parse
from tests.support.lakes import write_list

PAGES = [ROOT / "README.md", EXAMPLES / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, kind):
    return re.findall(rf"^ *```{kind}\n(.*?)```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page, kind):
    lines = (shlex.split(line, comments=True) for block in blocks(page, kind) for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["sentibank"]]


def pages_with(kind):
    return pytest.mark.parametrize("page", [page for page in PAGES if commands(page, kind)], ids=lambda page: page.name)


@pytest.fixture(scope="module")
def _desk(_example_lake, tmp_path_factory):
    """A folder with the files that the pages speak of."""
    from pipelines.run import Job, run_job

    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(_example_lake, folder / "lake")
    (folder / "examples").mkdir()
    for item in EXAMPLES.iterdir():
        (shutil.copytree if item.is_dir() else shutil.copy)(item, folder / "examples" / item.name)
    posts = (
        f"examples/photos/{path.name},{'Acme' if n % 3 else 'Zed'},{'good' if n % 2 else 'bad'}"
        for n, path in enumerate(PHOTOS)
    )
    write_list(folder / "posts.csv", posts, "file,brand,mood")
    (folder / "pairs.csv").write_text(blocks(ROOT / "docs" / "ontology.md", "csv")[0])
    run_job(
        Job(lake=str(folder / "lake"), sources=(str(folder / "examples" / "photos.csv"), str(folder / "posts.csv")))
    )
    return folder


@pytest.fixture
def desk(_desk, monkeypatch):
    """Pages share it, as a reader's would, and each gets the lake as it was."""
    monkeypatch.chdir(_desk)
    shutil.copytree("lake", "lake.before")
    yield
    shutil.rmtree("lake")
    shutil.move("lake.before", "lake")


@pages_with("sh")
def test_a_pages_commands_and_queries_run(cli, desk, page):
    for command in [*commands(page, "sh"), *(["query", sql] for sql in blocks(page, "sql"))]:
        result = cli(*command)
        assert result.code == 0, (command, result.err)


@pages_with("sh no-run")
def test_commands_that_need_flickr_a_cluster_or_a_corpus_are_real(page):
    assert all(map(parse, commands(page, "sh no-run")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_tables_page_has_exactly_the_schemas_columns():
    sections = re.findall(
        r"^### `(\w+)`\n(.*?)(?=^#)", (ROOT / "docs" / "tables.md").read_text(), re.DOTALL | re.MULTILINE
    )
    documented = {
        name: set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", text, re.MULTILINE))))
        for name, text in sections
    }
    assert documented == {name: set(schema.names) for name, schema in (schemas.TABLES | {"runs": schemas.RUNS}).items()}
