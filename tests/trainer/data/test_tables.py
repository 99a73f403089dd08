import datetime
import gzip
from contextlib import suppress

import numpy as np
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from fedseal.trainer.data import limits
from fedseal.trainer.data.columns import NumberReader
from fedseal.trainer.data.draft import draft_schema
from fedseal.trainer.data.load import load
from fedseal.trainer.data.records import describe_row
from fedseal.trainer.data.schema import Schema
from fedseal.trainer.errors import DataError


def table(*columns):
    return TypeAdapter(Schema).validate_python({"kind": "table", "columns": columns})


ID = {"name": "id", "kind": "dropped"}
DOSE = {"name": "daily dose", "kind": "number", "range": [-10, 5000], "missing": ["999"]}
WARD = {"name": "ward", "kind": "category", "categories": ["east", "Süd"]}
SEEN = {"name": "seen", "kind": "date", "years": [1970, 1970]}
SICK = {"name": "sick", "kind": "label", "classes": ["0", "1"]}
SCHEMA = table(ID, DOSE, WARD, SICK)
HEADER = "id,daily dose,ward,sick\n"
BODY = "1,1234.5,east,0\n2,-2.25,Süd,1\n3,,,1\n"
CLEAN = HEADER + BODY
VALUES = [[1234.5, 0], [-2.25, 1], [np.nan, np.nan]]


@pytest.fixture
def read(tmp_path):
    def read(text, schema=SCHEMA, **options):
        (tmp_path / "site.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / "site.csv", schema, **options)

    return read


def assert_clean(records):
    np.testing.assert_array_equal(records.raw(), VALUES)
    assert records.labels.tolist() == [0, 1, 1]


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas with no header": BODY.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.5", '"$1,234.50"'),
    "dashes for units": HEADER + ",-,,\n" + BODY,
    "a rule under the header": HEADER + "--,----,---,--\n" + BODY,
    "brackets": CLEAN.replace("-2.25", "(2.25)"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "id  daily_dose ward sick\n 1 1234.5 east 0\n2 -2.25   Süd 1 \n3 NA ? 1\n",
    "spaces and decimal commas": "id daily_dose ward sick\n1 1234,5 east 0\n2 -2,25 Süd 1\n3 NA ? 1\n",
    "padding": CLEAN.replace(",", " , "),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n  \n"),
    "title": "Ward report, March\n\nsep=,\n" + CLEAN,
    "padded title": "Ward report,,,\n" + CLEAN,
    "letter case": CLEAN.upper(),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "points in labels": CLEAN.replace(",1\n", ",1.0\n"),
    "sentinel": CLEAN.replace("3,,", "3,999.0,"),
    "trailing separator": HEADER + BODY.replace("\n", ",\n"),
    "reordered": "sick,extra,ward,Daily_Dose\n0,x,east,1234.5\n1,y,Süd,-2.25\n1,z,,\n",
    "junk line, no header, dotted labels": "|1x3 junk\n" + BODY.replace(",", ", ").replace("\n", ".\n"),
    "unlabelled row": CLEAN + "4,5,east,\n",
}


@pytest.mark.parametrize("form", SAME)
def test_same_records_however_saved(read, form):
    assert_clean(read(SAME[form]))


REFUSED = {
    "": "is empty",
    HEADER: "no rows of data",
    HEADER + "1,2,east,\n": "no row with a value in 'sick'",
    CLEAN + "Total,1232.25,,1\n": "row 5 is a summary",
    CLEAN + '4,"5,east,1\n5,6,east,1\n': "row 5: a quote is not closed",
    CLEAN + "4,1,5,east,1\n": "row 5 has 5 cells",
    CLEAN + "4,inf,east,1\n": "row 5, column 'daily dose': 'inf' is infinite",
    CLEAN + "4,1_0,east,1\n": "'1_0' is not a number",
    CLEAN + "4,\x1b[31m,east,1\n": r"'\\x1b\[31m' is not a number",
    "id;daily dose;ward;sick\n1;1.234;east;0\n": "decimal mark or a thousands separator",
    "id\tdaily dose\tward\tsick\n1\t1,234\teast\t0\n": "decimal mark or a thousands separator",
    "daily dose,ward,sick\n" + BODY: "the header has 3 names",
    CLEAN.replace("id", "WARD"): "columns 1 and 3 are both 'ward'",
    "a,b,c,d\n" + BODY: "no header with the schema's names",
    CLEAN.encode("cp1252"): "row 3 is not UTF-8",
    CLEAN.encode("utf-16"): "row 1 is not UTF-8",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_names_the_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_gathers_every_problem_in_one_pass(read):
    with pytest.raises(DataError) as caught:
        read("daily dose,wards,sick\n5 mg,east,0\n6 mg,east,2\n7\n8,east,1\n")
    missing, ragged, number, label = caught.value.problems
    assert "no column 'ward' (is it 'wards'?)" in missing
    assert "row 4 has 1 cells" in ragged
    assert "row 2, column 'daily dose': '5 mg'" in number and "1 more like it" in number
    assert "row 3, column 'sick': '2' is not one of the classes" in label


def test_renames(read):
    assert_clean(read(CLEAN.replace("ward", "Station"), renames={"station": "Ward"}))
    with pytest.raises(DataError, match="which the schema doesn't have"):
        read(CLEAN, renames={"ward": "station"})


def test_notes_what_works_but_deserves_a_word(read):
    unseen, one_class = read(HEADER + "1,7,west,1\n").notes
    assert 'count as "other"' in unseen and "only the class '1'" in one_class
    outside, empty = read(HEADER + "1,7000,,1\n2,7,,0\n").notes
    assert "1 of 2 values lie outside" in outside and "'ward': it is empty" in empty


@pytest.mark.parametrize("text", ["ward,daily dose\neast,5\n", "1,5,east\n", "5,east\n", "1,5,east,?\n"])
def test_prediction_needs_no_target(read, text):
    records = read(text, labelled=False)
    assert records.raw().tolist() == [[5, 0]] and records.labels is None


@pytest.mark.parametrize("cell", ["1.125", "1,125"])
def test_a_small_range_settles_the_decimal_mark(read, cell):
    assert read(f"daily dose;sick\n{cell};1\n", table(DOSE | {"range": [0, 9]}, SICK)).raw().item() == 1.125


def test_a_distant_cell_settles_the_decimal_mark(read):
    rows = "1;1.234;east;0\n" * 9000
    assert read(rows + "1;0,5;east;0\n").raw([0])[0, 0] == 1234
    assert read(rows + "1;0.5;east;0\n").raw([0])[0, 0] == np.float32(1.234)


@pytest.mark.parametrize(
    "cells",
    [
        ("1970-02-01", "1970-01-31"),
        ("01/02/1970", "31/01/1970"),
        ("2/1/1970 12:00 AM", "1/31/1970"),
        ("1 Feb 1970", '"January 31, 1970"'),
        ("1970-02-01T01:00+01:00", "1970/1/31"),
    ],
)
def test_dates(read, cells):
    records = read("seen,sick\n" + "".join(f"{cell},1\n" for cell in cells), table(SEEN, SICK))
    assert records.raw().tolist() == [[31], [30]]


def test_dates_that_read_both_ways(read):
    text = "seen,sick\n01/02/1970,1\n"
    with pytest.raises(DataError, match="day or the month first"):
        read(text, table(SEEN, SICK))
    assert read(text, table(SEEN | {"order": "month-first"}, SICK)).raw().item() == 1
    with pytest.raises(DataError, match="mix of notations"):
        read(text + "31/01/1970,1\n" * 17_000 + "01/31/1970,1\n", table(SEEN, SICK))


def test_describes_a_row_in_original_units():
    schema = table(DOSE, WARD, SEEN, SICK)
    assert describe_row(schema, np.float32([0.1, 1, 31])) == ["0.1", "Süd", "1970-02-01"]
    assert describe_row(schema, np.float32([np.nan, 2, np.nan])) == ["(missing)", "(other)", "(missing)"]


def test_gzip(tmp_path):
    path = tmp_path / "site.csv.gz"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(load(path, SCHEMA))


def test_workbook_with_a_cover_sheet_and_an_offset_table(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this export"])
    sheet = workbook.create_sheet("data")
    rows = [["Title"], [], ["daily dose", "ward", "sick"], [1234.5, "east", 0], ["-2,25", "Süd", 1.0]]
    for row in [*rows, [None, None, 1]]:
        sheet.append([None, *row])
    workbook.save(tmp_path / "site.xlsx")
    assert_clean(load(tmp_path / "site.xlsx", SCHEMA))


def test_a_stored_number_is_never_read_as_thousands(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["daily dose", "sick"], [1.125, 0], ["2,5", 1]):
        workbook.active.append(row)
    workbook.save(tmp_path / "site.xlsx")
    assert load(tmp_path / "site.xlsx", table(DOSE, SICK)).raw().tolist() == [[1.125], [2.5]]


def test_parquet(tmp_path):
    columns = {
        "daily dose": [1234.5, -2.25, None],
        "ward": pyarrow.array(["east", "Süd", None]).dictionary_encode(),
        "seen": [datetime.date(1970, 1, 2), datetime.date(1970, 1, 3), None],
        "sick": [0.0, 1.0, 1.0],
    }
    path = tmp_path / "site.parquet"
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
    assert_clean(load(path, SCHEMA))
    np.testing.assert_array_equal(load(path, table(SEEN, SICK)).raw(), [[1], [2], [np.nan]])
    assert [each.kind for each in draft_schema(path, "sick").schema.features] == ["number", "date"]


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz", "a.npz", "a.xls"])
def test_a_file_that_is_not_what_its_ending_says(tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(DataError, match=name):
        load(tmp_path / name, SCHEMA)


def test_limits(tmp_path, read):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(DataError, match="limit of 4,294,967,296 bytes"):
        load(tmp_path / "huge.csv", SCHEMA)
    with pytest.raises(DataError, match="characters in a line"):
        read("x" * (limits.MAX_LINE_LENGTH + 1))
    with pytest.raises(DataError, match="limit of 20,000 columns"):
        read("x," * 20_000)


def outcome(path):
    try:
        return str(load(path, table(DOSE, SICK)).raw().tolist())
    except DataError:
        return "refused"


NUMBERS = st.from_regex(r"[-+ ]?[0-9]{0,4}([.,][0-9]{0,3}){0,2}(e[0-9])? ?|NA|nan|-inf", fullmatch=True)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(NUMBERS, min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_fast_numbers_agree_with_cell_by_cell(tmp_path_factory, cells, separator):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    path.write_text(f"daily dose{separator}sick\n" + "".join(f'"{cell}"{separator}1\n' for cell in cells))
    fast = outcome(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NumberReader, "_plain_numbers", lambda *_: None)
        assert outcome(path) == fast


PIECES = [*',,,;\t \n\n\n\r"0129.-e\0é', HEADER, BODY, "sick", "ward", "east", "NA", "1/2/2024", "1e999"]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
@example("sick\n")
def test_any_text_gives_records_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(text.encode())
    for labelled in (True, False):
        with suppress(DataError):
            assert load(path, SCHEMA, labelled=labelled).raw().shape[1:] == (2,)
    with suppress(DataError):
        assert draft_schema(path, "2").rows > 0
