"""Arrow prints the cells; Python's own parsers must read back the same values."""

import csv
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from sentibank.export import text

COLUMNS = {
    pa.string(): st.text(st.sampled_from('a1=+-@ "\\,;\t\r\n\x01é猫\u00a0')),
    pa.float64(): st.floats(),
    pa.float32(): st.floats(width=32),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.bool_(): st.booleans(),
    pa.date32(): st.dates(),
    pa.timestamp("us", "UTC"): st.datetimes(timezones=st.just(UTC)),
    pa.binary(): st.binary(),
    pa.list_(pa.string()): st.lists(st.none() | st.text()),
    pa.list_(pa.float32()): st.lists(st.floats(width=32)),
}
tables = st.lists(st.tuples(*(st.none() | values for values in COLUMNS.values())), min_size=1, max_size=6).map(
    lambda rows: pa.table(list(zip(*rows, strict=True)), schema=pa.schema((f'"{kind}', kind) for kind in COLUMNS))
)


def written(write, table):
    write(table.to_reader(2), stream := io.StringIO(newline=""))
    return stream.getvalue()


@given(tables)
def test_json_holds_the_plain_values(table):
    expected = [dict(zip(table.column_names, row, strict=True)) for row in text.rows(table.to_batches())]
    assert json.loads(written(text.write_json, table)) == expected
    assert list(map(json.loads, written(text.write_json_lines, table).split("\n")[:-1])) == expected


@given(tables)
def test_csv_keeps_every_cell_in_its_place_and_starts_no_formula(table):
    names, *found = csv.reader(io.StringIO(written(text.write_csv, table), newline=""))
    assert names == table.column_names
    for cells, (typed, *_, texts, numbers) in zip(found, text.rows(table.to_batches()), strict=True):
        assert cells[0].removeprefix("'") == (typed or "")
        assert not cells[0].lstrip().startswith(("=", "@"))
        assert [json.loads(cell or "null") for cell in cells[-2:]] == [texts, numbers]


def test_cells_of_other_types_are_written_as_people_expect():
    row = {"day": date(2026, 1, 2), "at": datetime(2026, 1, 2, 3), "price": Decimal("1.5"), "map": {"a": 1}, "x": 2.0}
    table = pa.Table.from_pylist([row])
    assert written(text.write_csv, table).splitlines()[1] == '2026-01-02,2026-01-02T03:00:00,1.5,"{""a"": 1}",2'
    assert written(text.write_json_lines, table).endswith('"x": 2.0}\n')
