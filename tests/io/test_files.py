import bz2
import gzip
import json
import lzma
import pickle
import zipfile
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from fraudfold.columns import ROW
from fraudfold.data.read import read
from fraudfold.errors import InputError


def csv(frame, **options):
    return frame.write_csv(datetime_format="%Y-%m-%d %H:%M:%S", **options)


def lines(frame):
    return csv(frame).splitlines(keepends=True)


SAVED = {
    "plain.csv": lambda f: csv(f).encode(),
    "tabs.tsv": lambda f: csv(f, separator="\t").encode(),
    "pipes.txt": lambda f: csv(f, separator="|").encode(),
    "european.csv": lambda f: csv(f, separator=";", decimal_comma=True).encode("cp1252"),
    "quoted-commas.csv": lambda f: csv(f, decimal_comma=True).encode(),
    "all-quoted.csv": lambda f: csv(f, quote_style="always").encode(),
    "bom-crlf.csv": lambda f: csv(f, line_terminator="\r\n").encode("utf-8-sig"),
    "old-mac.csv": lambda f: csv(f, line_terminator="\r").encode(),
    "utf16.txt": lambda f: csv(f, separator="\t").encode("utf-16"),
    "title.csv": lambda f: ("Payments report\nExported,2024-05-01,,,,,,,,\n\n" + csv(f)).encode(),
    "sep-line.csv": lambda f: ("sep=;\n" + csv(f, separator=";")).encode(),
    "empty-rows.csv": lambda f: csv(f).replace("\nT001", "\n\n,,,,,,,,,\n  \nT001").encode(),
    "header-again.csv": lambda f: (csv(f.head(150)) + csv(f.tail(150))).encode(),
    "spaces.csv": lambda f: csv(f).replace(",", " , ").encode(),
    "trailing-comma.csv": lambda f: csv(f).replace("\n", ",\n").encode(),
    "upper.csv": lambda f: csv(f.rename(str.upper)).encode(),
    "index.csv": lambda f: f.to_pandas().to_csv().encode(),
    "glob[1]*.csv": lambda f: csv(f).encode(),
    "packed.csv.gz": lambda f: gzip.compress(csv(f).encode()),
    "packed.csv.bz2": lambda f: bz2.compress(csv(f).encode()),
    "packed.csv.xz": lambda f: lzma.compress(csv(f).encode()),
    "records.jsonl": lambda f: f.write_ndjson().encode(),
    "wrapped.json": lambda f: json.dumps({"ok": True, "rows": json.loads(f.write_json())}, indent=1).encode(),
    "wrapped-deep.json": lambda f: (
        b'{"links": [{"a": 1}], "result": {"items": %s}}' % f.write_json().encode()
    ),
    "many-titles.csv": lambda f: ("A line of the report, in prose\n" * 100 + csv(f, separator=";")).encode(),
    "comma-titles.csv": lambda f: ("a,b,c\n" * 3 + csv(f, separator=";", decimal_comma=True)).encode(),
    "table.feather": lambda f: f.write_ipc(None, compression="zstd").getvalue(),
    "stream.arrow": lambda f: f.write_ipc_stream(None).getvalue(),
    "array.json": lambda f: f.write_json().encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_text_saved_any_way_reads_as_the_frame(clean, same, name):
    Path(name).write_bytes(SAVED[name](clean))
    same(read(name), read(clean))


def test_parquet_xlsx_and_zip_read_as_the_frame(clean, same):
    clean.write_parquet("a[1].parquet")
    clean.write_excel("a.xlsx", position="B4")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("inner.csv", csv(clean))
    Path("book.csv").write_bytes(Path("a.xlsx").read_bytes())
    for name in ("a[1].parquet", "a.xlsx", "book.csv", "a.zip"):
        same(read(name), read(clean))


def test_files_of_different_formats_and_spellings_are_one_table(clean, same):
    clean[:100].write_parquet("1.parquet")
    clean[100:200].rename(str.upper).write_csv("2.csv", separator=";", decimal_comma=True)
    same(read(["1.parquet", "2.csv", clean[200:].reverse().reverse()]), read(clean))


def test_a_partitioned_folder_gives_its_keys_as_columns(clean):
    clean.write_parquet("lake", partition_by="city")
    for file in Path("lake").rglob("*.parquet"):
        pl.read_parquet(file, hive_partitioning=False).drop("city").write_parquet(file)
    Path("lake/_SUCCESS").touch()
    assert read("lake").rows.collect()["city"].to_list() == clean["city"].to_list()


def test_each_file_in_a_folder_is_read_or_named(clean, found):
    Path("export").mkdir()
    clean[:100].write_parquet("export/a.parquet")
    clean[100:200].write_parquet("export/000000_0")
    Path("export/_SUCCESS").touch()
    assert (read("export").size, read("export").findings) == (200, ())
    clean[200:].write_json("export/b.json")
    assert found(read("export"), "files_skipped").message.endswith("in export, which were not read: b.json.")


def test_a_label_file_among_the_transactions_is_refused(clean):
    Path("export").mkdir()
    clean.write_csv("export/a.csv")
    clean.select("transaction_id").write_csv("export/frauds.csv")
    with pytest.raises(InputError, match=r"frauds.csv has no column timestamp.*labels="):
        read("export")


def test_a_column_that_one_file_lacks_is_stated(clean, found):
    tx = read([clean[:100].drop("city"), clean[100:]])
    assert "frame 1 has no city" in found(tx, "columns_differ").message


def test_a_sheet_is_chosen_by_name_or_number(clean, found):
    with xlsxwriter.Workbook("book.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        clean.write_excel(book, "March")
        clean.head(100).write_excel(book, "April")
    assert "sheet March" in found(read("book.xlsx"), "other_sheets").message
    assert read("book.xlsx", sheet="april").size == read("book.xlsx", sheet=3).size == 100
    with pytest.raises(InputError, match="Did you mean April"):
        read("book.xlsx", sheet="Aprl")


def test_lines_are_those_of_the_file_and_rows_count_only_data(edited):
    frame = edited("city", {2: "two\nlines"}, edited("amount", {5: "twelve"}))
    Path("a.csv").write_text("Title\n\n" + csv(frame).replace("\nT0001", "\n\nT0001"))
    tx = read("a.csv")
    file, line, reason, amount = tx.set_aside.select("file", "line", "reason", "amount").row(0)
    assert (file, reason, amount) == ("a.csv", "unreadable amount", "twelve")
    assert Path("a.csv").read_text().splitlines()[line - 1].startswith("T0005")
    assert tx.rows.collect()[ROW].head(7).to_list() == [0, 1, 2, 3, 4, 6, 7]


def test_a_row_with_an_unquoted_separator_is_set_aside_and_not_shifted(clean):
    text = lines(clean)
    text[8] = text[8].replace(",M", ",Smith,M")
    Path("a.csv").write_text("".join(text))
    assert read("a.csv").set_aside.select("line", "reason").rows() == [(9, "more cells than the header")]


def test_a_bare_quote_inside_a_cell_is_text(edited):
    Path("a.csv").write_text(csv(edited("city", {4: '32" TV'}), quote_style="never"))
    assert read("a.csv").rows.collect()["city"][4] == '32" TV'


@pytest.mark.parametrize("cell", ['Joe"s, Bar', '32"', '{"a":"b,c","d":1}', "C:\\dir,\\", 'say \\"hi\\", Jo'])
@pytest.mark.parametrize("escaped", [False, True])
def test_quotes_may_be_doubled_or_escaped(clean, cell, escaped):
    written = cell.replace("\\", "\\\\").replace('"', '\\"') if escaped else cell.replace('"', '""')
    rows = clean.with_columns(city=pl.lit('"a\\"b"' if escaped else "ab").cast(pl.String))
    rows = rows.with_columns(rows["city"].scatter(range(1, 300), f'"{written}"'))
    Path("a.csv").write_text(csv(rows, quote_style="never"))
    assert read("a.csv").rows.collect()["city"].to_list()[1:] == [cell] * 299


@pytest.mark.parametrize("form", ["array", "lines"])
def test_a_json_field_may_be_text_in_one_record_and_an_object_in_another(clean, form):
    records = [
        {**row, "shop": {"kind": "web"} if row["is_fraud"] else "pos"} for row in clean.rows(named=True)
    ]
    lines = [json.dumps(record, default=str) for record in records]
    Path("a.json").write_text(f"[{','.join(lines)}]" if form == "array" else "\n".join(lines))
    rows = read("a.json").rows.collect()
    assert (rows.height, (rows["shop"] == "pos").sum()) == (300, 270)


def test_one_record_with_a_short_list_in_it_is_not_unwrapped(clean):
    record = {**clean.row(3, named=True), "items": [{"sku": 1}, {"sku": 2}]}
    Path("a.json").write_text(json.dumps(record, default=str, indent=1))
    assert read("a.json").size == 1


def test_json_lines_may_nest_and_hold_nan(clean):
    records = [{**row, "risk": {"level": "low"}, "tags": ["a"]} for row in clean.rows(named=True)]
    records[0]["amount"] = float("nan")
    Path("a.jsonl").write_text("\n".join(json.dumps(record, default=str) for record in records))
    tx = read("a.jsonl")
    assert (tx.size, tx.kinds["risk.level"], tx.kinds["tags"]) == (300, "category", "text")
    assert tx.rows.collect()["amount"].null_count() == 1


def test_odd_and_repeated_column_names_are_usable(clean, found):
    text = csv(clean).replace("city,mcc,online,ratio", "city,city,^a.*$,*", 1)
    Path("a.csv").write_text(text)
    tx = read("a.csv")
    assert tx.rows.collect().columns[5:9] == ["city", "city_2", "_^a.*$", "_*"]
    assert "read as city_2" in found(tx, "header_tidied").message


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"time,is_fraud\n", "no rows"),
        ("a.csv", b"2024-01-01,12.5,0\n2024-01-02,3.5,1\n", "no header"),
        ("a.csv", b'time,is_fraud\n2024-01-01,0\n"2024-01-02,1\n', "Line 3 .* quotation mark"),
        ("a.csv", b"a,b\n1," + b"x" * 200_000 + b"\n", "Line 2 .* the limit"),
        ("a.csv", ",".join(f"c{n}" for n in range(6000)).encode() + b"\n1\n", "limit is 5,000"),
        ("a.csv", bytes(range(256)) * 8, "is not CSV"),
        ("a.jsonl", b'{"a": 1}\n\n{"a": }\n', "Line 3 .* not valid JSON"),
        ("a.json", b'{\n"data": [\n{"a": }]}', "Line 3 .* not valid JSON"),
        ("a.json", b'{"time": {"0": 1}, "fraud": {"0": 1}}', "no list of records"),
        ("a.pkl", pickle.dumps([1]), "read_pickle.*to_parquet"),
        ("a.csv", pickle.dumps([1]), "is a pickle"),
        ("a.parquet", b"PAR1 cut short", "damaged"),
        ("a.xlsx", b"PK\x03\x04 cut short", "complete"),
        ("a.csv.gz", gzip.compress(b"a,b\n" * 999)[:-12], "complete"),
        ("a.csv.gz", gzip.compress(b"0" * 2**20) * 120, "200 times the packed size"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_message(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(name)


def test_a_sheet_with_a_stray_far_cell_is_refused():
    with xlsxwriter.Workbook("a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "time")
        sheet.write(1_000_000, 16_000, "x")
    with pytest.raises(InputError, match="stray cells"):
        read("a.xlsx")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("s3://bucket/a.csv", "local files only"),
        ("paymnts.csv", "Did you mean payments.csv"),
        ("*.csv", "no file"),
        ([], "nothing to read"),
        ({"a": [1]}, "Cannot read a dict"),
    ],
)
def test_a_bad_source_gets_one_message(source, message):
    Path("payments.csv").touch()
    with pytest.raises(InputError, match=message):
        read(source)
