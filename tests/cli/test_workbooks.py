"""Workbooks, as openpyxl writes them and as the standard allows."""

import datetime as dt
import zipfile

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

LINE = [["x", "y"], [1, 3], [2, 5], [3, 7.125], [4, 9]]


@pytest.fixture
def book(tmp_path):
    def save(epoch=None, **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        workbook.epoch = epoch or workbook.epoch
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def with_sheet_data(path, rows, strings=""):
    """Rewrites the first sheet, with a prefix on its elements as some libraries write them."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = f"<x:worksheet><x:sheetData>{rows}</x:sheetData></x:worksheet>"
    relation = b'<Relationship Id="s" Type="a/sharedStrings" Target="text.xml"/></Relationships>'
    relations = parts["xl/_rels/workbook.xml.rels"].replace(b"</Relationships>", relation)
    parts |= {"xl/worksheets/sheet1.xml": sheet, "xl/text.xml": f"<sst>{strings}</sst>"}
    parts["xl/_rels/workbook.xml.rels"] = relations
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def test_a_table_is_found_by_the_rules_for_text(talweg, book):
    rows = [["Assay"], [], ["t", "U", "well"], ["s", "mV"], [0, 1.234, "#1"], [1, 987, 'a "b"\nc']]
    path = book(Notes=[["By day"]], Hidden=LINE, Run=[[None, None, *row] for row in rows])
    with open(path) as file:
        answer = talweg.json("show", "-", stdin=file)
    assert [[c[key] for key in ("name", "unit", "first", "last")] for c in answer["columns"]] == [
        ["t", "s", 0, 1],
        ["U", "mV", 1.234, 987],
        ["well", "", "#1", 'a "b" c'],
    ]
    assert "sheet Run" in answer["read_as"]


def test_sheets_and_their_tables_are_chosen_as_the_refusals_say(talweg, book):
    path = book(A=LINE, B=LINE[:-1], Hidden=[*LINE, [], *LINE[:-1]])
    assert "--table A" in talweg("show", path).stderr
    assert "--table Hidden:2" in talweg("show", path, "--table", 3).stderr
    assert "it has A, B and Hidden" in talweg("show", path, "--table", "C").stderr
    for choice, rows in {"b": 3, "1": 4, "all": 7, "Hidden:2": 3, "3:all": 7}.items():
        assert talweg.json("show", path, "--table", choice)["rows"] == rows
    swapped = book(A=LINE, B=[row[::-1] for row in LINE])
    assert "other columns" in talweg("show", swapped, "--table", "all").stderr


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_dates_and_times_become_seconds(talweg, book, epoch):
    moment = dt.datetime(2024, 2, 29, 13, 5, 9, 250_000)
    row = [moment, dt.date(1969, 12, 31), dt.time(1, 2, 3), dt.timedelta(hours=30), True]
    columns = talweg.json("show", book(epoch, S=[list("abcde"), row, row]))["columns"]
    stamp = moment.replace(tzinfo=dt.timezone.utc).timestamp()
    assert [column["first"] for column in columns] == [stamp, -86400, 3723, 108_000, "TRUE"]


def test_a_formula_gives_its_stored_value_and_never_a_placeholder(talweg, book):
    rows = """<x:row><x:c t="s"><x:v>0</x:v></x:c><x:c t="str"><x:f/><x:v>y</x:v></x:c></x:row>
        <x:row><x:c><x:v>1</x:v></x:c><x:c r="B2"><x:f>A2*2</x:f><x:v>{}</x:v></x:c></x:row>
        <x:row><x:c><x:v>2</x:v></x:c><x:c t="e"><x:f>1/0</x:f><x:v>#SPILL!</x:v></x:c></x:row>
        <x:row><x:c><x:v>3</x:v></x:c><x:c><x:v>1.1000000000000001</x:v></x:c></x:row>"""
    runs = "<si><r><t>CO</t></r><r><t>2</t></r><rPh><t>reading</t></rPh></si>"
    x, y = talweg.json("show", with_sheet_data(book(S=[]), rows.format(2), runs))["columns"]
    assert (x["name"], y["name"], y["first"], y["missing"], y["last"]) == ("CO2", "y", 2, 1, 1.1)
    for placeholder in ("", 0):
        path = with_sheet_data(book(S=[]), rows.format(placeholder), runs)
        assert "cell B2 has a formula" in talweg("show", path).stderr
        assert talweg.json("show", path, "--missing", "formula")["columns"][1]["missing"] == 2


def test_numbers_that_are_stored_as_text_are_never_guessed_at(talweg, book):
    path = book(S=[["x", "y"], [0.5, "1,234"], [1.5, "2,345"]])
    assert "--decimal" in talweg("show", path).stderr
    columns = talweg.json("show", path, "--decimal", "comma")["columns"]
    assert [column["first"] for column in columns] == [0.5, 1.234]


@pytest.mark.parametrize(
    ("rows", "strings"),
    [
        (" " * 40_000_000, ""),
        ('<row><c r="XFD1"><v>1</v></c></row>' * 5000, ""),
        ('<row><c t="s"><v>0</v></c></row>' * 5000, f"<si><t>{'a' * 30_000}</t></si>"),
    ],
    ids=["spaces", "far_cells", "long_text"],
)
def test_a_small_file_that_unpacks_to_a_vast_size_is_refused(talweg, book, rows, strings):
    assert "unpacks to over" in talweg("show", with_sheet_data(book(S=[]), rows, strings)).stderr


def test_a_damaged_workbook_or_another_archive_is_named(talweg, book):
    path = book(S=LINE)
    path.write_bytes(path.read_bytes()[:-100])
    assert "damaged workbook" in talweg("show", path).stderr
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.npy", "")
    assert "no .xlsx workbook" in talweg("show", path).stderr
