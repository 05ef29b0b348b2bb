from pathlib import Path

import pytest
import xlsxwriter

from fraudfold.data.read import read
from fraudfold.io.raw_table import load

NAMES = "id,time,amount,fraud"
ROWS = [f"P{n},2024-03-{1 + n:02} 10:00,{n}.50,{n % 2}" for n in range(20)]
PROSE = "The payment's own id,When it was made (ISO 8601),Amount in euros,Whether it was fraud"


@pytest.mark.parametrize(
    "top",
    [
        [PROSE, NAMES],
        [NAMES, PROSE],
        ["Report,Payments,ACME_EU,Confidential", NAMES],
        ["番号,日時,金額,不正", NAMES],
        [NAMES, ",UTC,EUR,"],
        [NAMES, "string,datetime,number,number"],
        ["Report", "Payment,Payment,Payment,Outcome", NAMES, ",UTC,EUR,"],
    ],
)
def test_descriptions_and_units_are_neither_names_nor_data(top, found):
    Path("a.csv").write_text("\n".join(top + ROWS), encoding="utf-8")
    with xlsxwriter.Workbook("a.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for position, row in enumerate(top + ROWS):
            sheet.write_row(position, 0, row.split(","))
    for name in ("a.csv", "a.xlsx"):
        tx = read(name)
        assert (",".join(tx.kinds), tx.size, tx.frauds, tx.set_aside.height) == (NAMES, 20, 10, 0)
        assert found(tx, "several_headers")


@pytest.mark.parametrize("title", ["A line of the report", "Filter,all", "Exported,2024-05-01"])
def test_titles_may_outnumber_the_rows(title):
    Path("a.csv").write_text("\n".join([title] * 80 + [NAMES, *ROWS]))
    tx = read("a.csv")
    assert (",".join(tx.kinds), tx.size) == (NAMES, 20)


@pytest.mark.parametrize(
    "lines", [[NAMES, "P99,unknown,unknown,1", *ROWS], ["id,amount", "ch_a,unknown", *["ch_b,1.5"] * 20]]
)
def test_a_first_row_with_words_for_some_numbers_is_data(lines):
    Path("a.csv").write_text("\n".join(lines))
    table = load("a.csv")
    assert (",".join(table.columns), table.size, table.findings) == (lines[0], 21, [])


@pytest.mark.parametrize(
    "first",
    [
        ["ch_aa,lost,open,n/a"],
        ["ch_aa,other,open,pending"],
        ["first,stolen,open,pending"],
        ["first,other,NULL,NA"],
        ["a,b,c,d", "e,f,g,h", "i,j,k,l"],
    ],
)
def test_first_rows_without_figures_are_kept(first):
    rest = [f"ch_z{letter},stolen,2024-03-01,10.00" for letter in "abcdefghijklmnop"]
    Path("a.csv").write_text("\n".join(["id,reason,closed,recovered", *first, *rest]))
    table = load("a.csv")
    assert (list(table.columns), table.size) == (["id", "reason", "closed", "recovered"], 16 + len(first))
