import tomllib
from pathlib import Path

import polars as pl
import pytest

import fraudfold as ff
from fraudfold.errors import InputError
from fraudfold.io.text import decoded


def save(frame, encoding, name="a.csv"):
    Path(name).write_bytes(frame.write_csv().encode(encoding))
    return name


def cities(tx):
    return set(tx.rows.collect()["city"])


@pytest.mark.parametrize("city", ["N°12", "Caisse N°12", "L’Été", "Acme®"])
def test_western_text_needs_no_flag_and_the_guess_is_stated(clean, found, city):
    frame = clean.select("timestamp", "amount", "is_fraud", city=pl.lit(city))
    western, unicode = ff.read(save(frame, "cp1252")), ff.read(save(frame, "utf-8"))
    assert cities(western) == cities(unicode) == {city}
    assert found(western, "encoding_assumed") and not found(unicode, "encoding_assumed")


def test_cyrillic_is_refused_or_shown_and_the_advice_reads_it(clean, edited, found):
    frame = clean.select("timestamp", "is_fraud", city=pl.lit("Нижний Новгород"))
    with pytest.raises(InputError, match='encoding="cp1251"'):
        ff.read(save(frame, "cp1251"))
    assert cities(ff.read("a.csv", encoding="cp1251")) == {"Нижний Новгород"}
    rare = edited("city", {250: "Омск"}, clean.with_columns(city=pl.lit("Omsk")))
    assert "Îìñê" in found(ff.read(save(rare, "cp1251")), "encoding_assumed").message


@pytest.mark.parametrize(
    ("encoding", "city"),
    [("Shift-JIS", "東京"), ("latin2", "Łódź"), ("UTF-16LE", "Köln"), ("utf-8-sig", "Köln"), ("GBK", "北京")],
)
def test_a_named_encoding_holds_for_the_label_file_too(clean, encoding, city):
    frame = clean.with_columns(city=pl.lit(city), transaction_id=city + pl.col("transaction_id"))
    labels = save(frame.filter(is_fraud=1).select("transaction_id"), encoding, "frauds.csv")
    tx = ff.read(save(frame.drop("is_fraud"), encoding), labels=labels, encoding=encoding)
    assert (cities(tx), tx.frauds) == ({city}, 30)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("klingon", "not a known encoding"),
        ("hex", "not a known encoding"),
        ("utf-8", "does not decode a.csv"),
    ],
)
def test_a_wrong_encoding_gets_one_message(clean, encoding, message):
    with pytest.raises(InputError, match=message):
        ff.read(save(clean, "cp1252"), encoding=encoding)


def test_a_run_records_its_encoding_and_scoring_takes_its_own():
    frame = ff.simulate(cards=100, terminals=200, days=100).drop("TX_FRAUD_SCENARIO")
    frame = frame.rename({"TX_AMOUNT": "Сумма покупки в рублях"})
    options = {"amount": "Сумма покупки в рублях", "models": "tree", "jobs": 1, "verbose": False}
    run = ff.backtest(save(frame, "cp1251"), encoding="cp1251", **options)
    assert tomllib.loads(run.config)["encoding"] == "cp1251"
    past, new = frame.head(-50), frame.tail(50)
    scored = run.model.score(save(new, "koi8-r"), save(past, "koi8-r", "past.csv"), encoding="koi8-r")
    assert scored["score"].equals(run.model.score(new, past)["score"])


def test_utf8_is_believed_though_its_symbols_look_tidier_as_windows_1252():
    text = ("id\tx\n" + "276c5673-d768-b1a9\t8.64 €\t+44 7700\t2022-09-03T11:01:12+10:00\n" * 800).encode()
    assert decoded(text, "payments.csv", None) == (text, [])
