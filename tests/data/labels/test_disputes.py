import re
import shlex
from datetime import timedelta

import polars as pl
import processors as p
import pytest

import fraudfold as ff
from fraudfold.columns import LABEL, REPORTED
from fraudfold.data.read import read
from fraudfold.data.saved_schema import from_stored, read_with_schema, schema_to_save, to_stored
from fraudfold.errors import InputError

TRUTH = p.truth()
PAYMENTS, DISPUTES = p.stripe_payments(TRUTH), p.stripe_disputes(TRUTH)
INLINE = p.stripe_payments(TRUTH, disputes=True)


def check(tx, fraud=p.FRAUD, reported=p.REPORTED):
    expected = TRUTH.select(fraud.cast(pl.Int8).alias(LABEL), pl.when(fraud).then(reported).alias(REPORTED))
    assert tx.rows.sort("ff:row").select(LABEL, REPORTED).collect().equals(expected)


def advice(*source, **options):
    """The flags that an error offers, as keywords."""
    with pytest.raises(InputError) as caught:
        read(*source, **options)
    offers = map(shlex.split, re.findall("`(--.*?)`", caught.value.args[0]))
    return [options | {flag[2:].replace("-", "_"): value} for flag, value in offers]


@pytest.mark.parametrize(
    ("payments", "disputes"),
    [
        (PAYMENTS, DISPUTES),
        (INLINE, None),
        (p.adyen_payments(TRUTH), p.adyen_disputes(TRUTH)),
        (p.paypal_activity(TRUTH), p.paypal_cases(TRUTH)),
    ],
    ids=["stripe", "stripe's payments alone", "adyen", "paypal"],
)
def test_processors_exports_need_no_flag_and_read_alike_in_a_rerun_and_a_history(payments, disputes, found):
    payments.write_csv("payments.csv")
    payments.write_parquet("payments.parquet")
    labels = None if disputes is None else disputes.write_csv("disputes.csv") or "disputes.csv"
    tx = read("payments.csv", labels=labels)
    saved = from_stored(to_stored(schema_to_save(tx)))
    history = read_with_schema("payments.csv", saved, needs=[], labelled=True, labels=labels)
    for each in (tx, read(**tx.options), read("payments.parquet", labels=labels, lazy=True), history):
        check(each)
    assert [finding.code for finding in tx.findings] == ["fraud_reasons"]
    assert "'" not in found(tx, "fraud_reasons").redacted


def test_of_several_files_the_earliest_fraud_report_counts():
    early = pl.when(pl.col("variant") == 1).then(p.REPORTED - timedelta(days=2)).otherwise(p.REPORTED)
    files = [p.stripe_warnings(TRUTH), DISPUTES.head(40), DISPUTES.tail(-40)]
    for number, file in enumerate(files):
        file.write_csv(f"{number}.csv")
    for labels in (files, files[::-1], ["0.csv", "1.csv", "2.csv"], "."):
        tx = read(PAYMENTS, labels=labels)
        check(tx, reported=early)
    check(read(INLINE, labels=files[0], fraud_if="Dispute Reason=fraudulent"), reported=early)
    check(read(PAYMENTS, **tx.options), reported=early)


def test_a_condition_applies_to_the_files_that_have_its_columns():
    tx = read(PAYMENTS, labels=[p.stripe_warnings(TRUTH), DISPUTES], fraud_if="Reason = 'general'")
    assert tx.frauds == TRUTH.filter(p.DISPUTED, variant=1).height


@pytest.mark.parametrize("source", [{"source": PAYMENTS, "labels": DISPUTES}, {"source": INLINE}])
def test_fraud_if_overrules_the_guess_and_travels_with_the_model(source):
    prefix = "" if "labels" in source else "Dispute "
    tx = read(**source, fraud_if=f""""{prefix}reason" LIKE 'fraud%' AND "{prefix}Status" = 'lost'""")
    saved = from_stored(to_stored(schema_to_save(tx)))
    for each in (
        tx,
        read_with_schema(source["source"], saved, needs=[], labelled=True, labels=source.get("labels")),
    ):
        check(each, p.FRAUD & (pl.col("variant") == 0))
    assert {f"{prefix}Reason", f"{prefix}Status"} <= tx.barred.keys()


@pytest.mark.parametrize(
    "options",
    [
        {"source": PAYMENTS, "labels": DISPUTES, "label": "Reason"},
        {"source": INLINE, "label": "Dispute Reason"},
    ],
)
def test_a_fraud_value_that_leaves_most_rows_silent_is_a_question(options):
    genuine, unknown = advice(**options, fraud_value="fraudulent")
    check(read(**genuine))
    assert read(**unknown).unknown == TRUTH.filter(~p.DISPUTED).height


def test_reasons_that_could_go_either_way_are_a_question():
    disputes = DISPUTES.with_columns(
        pl.col("Reason").replace({"general": "R7", "product_not_received": "R8"})
    )
    some, every = advice(PAYMENTS, labels=disputes)
    check(read(PAYMENTS, **some))
    check(read(PAYMENTS, **every), p.DISPUTED)


def test_disputes_without_a_fraud_reason_are_never_taken_as_fraud():
    others = DISPUTES.filter(Reason="product_not_received")
    assert len(advice(PAYMENTS, labels=others)) == 2
    saved = schema_to_save(read(PAYMENTS, labels=DISPUTES))
    assert read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=others).frauds == 0


def test_a_chargeback_flag_gives_way_to_the_reason_but_a_fraud_label_does_not():
    check(read(PAYMENTS, labels=DISPUTES.with_columns(chargeback=True)))
    check(read(PAYMENTS, labels=DISPUTES.with_columns(is_fraud=True)), p.DISPUTED)


def test_open_disputes_can_be_unknown():
    tx = read(PAYMENTS, labels=DISPUTES, unknown_if="Status = 'won' AND Reason <> 'fraudulent'")
    assert (tx.frauds, tx.unknown) == (TRUTH["fraud"].sum(), TRUTH.filter(quarrel=True, variant=1).height)


def test_a_cumulative_label_file_serves_one_month_of_payments(found):
    month = TRUTH.filter(p.PAID.dt.month() == 3)
    tx = read(p.stripe_payments(month), labels=DISPUTES)
    assert (tx.frauds, bool(found(tx, "unmatched_reports"))) == (month["fraud"].sum(), True)


def test_ids_that_were_mostly_rewritten_are_not_taken_for_those_of_other_months():
    rewritten = (
        pl.when(pl.int_range(pl.len()) > 15).then(pl.col("Charge ID").str.slice(3)).otherwise("Charge ID")
    )
    with pytest.raises(InputError, match="match no transaction"):
        read(PAYMENTS, labels=DISPUTES.with_columns(rewritten))


@pytest.mark.parametrize("options", [{}, {"id": "b"}, {"labels_on": "slip=b"}, {"labels_on": "slip"}])
def test_the_join_is_found_by_values_and_not_in_a_files_own_serial_numbers(options):
    rows = TRUTH.with_columns(slip=pl.int_range(pl.len()))
    frauds = rows.filter("fraud").select(id=pl.int_range(1, pl.len() + 1), b="slip", when="reported")
    check(read(rows.select("slip", "amount", time="paid"), labels=frauds, **options))


@pytest.mark.parametrize(
    ("on", "message"),
    [("idd", "Did you mean id"), ("id=Charge", "Did you mean Charge ID"), ("Amount=Reason", "match no")],
)
def test_a_join_that_cannot_be_made_is_refused(on, message):
    with pytest.raises(InputError, match=message):
        read(PAYMENTS, labels=DISPUTES, labels_on=on)


FRAUDS = TRUTH.filter("fraud").select(id="ch_" + pl.col("key"), reported="reported")


def cycling(frame, name, *values):
    return frame.with_columns(
        pl.Series(name, values).gather(pl.int_range(frame.height, eager=True) % len(values))
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("fraud_type", ["Stolen", "Not received as issued", "Refund abuse", "Mule"]),
        ("merchant", ["Scamper Toys", "Quality Inn", "Tesco"]),
        ("reason", ["Stolen card", "Non-Counterfeit Fraud", None]),
        ("reason", ["chargeback"]),
        ("source", ["customer", "fraud team"]),
    ],
)
def test_a_list_of_frauds_stays_whole(name, values):
    check(read(PAYMENTS, labels=cycling(FRAUDS, name, *values)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Category", ["Fraud", "Service"]),
        ("resolution", ["Confirmed fraud", "False positive"]),
        ("motif", ["Fraude", "Pas de fraude", "Carte volée"]),
        ("reason", ["Manual review"]),
        ("outcome", ["fraud_confirmed", "cleared"]),
        ("reason", ["stolen_card", "chargeback", "duplicate"]),
    ],
)
def test_a_column_that_may_tell_frauds_from_the_rest_is_a_question(name, values):
    labels = cycling(FRAUDS, name, *values)
    some, every = advice(PAYMENTS, labels=labels)
    assert read(PAYMENTS, **some).frauds == (labels[name] == values[0]).sum()
    check(read(PAYMENTS, **every))


def test_reasons_in_free_text_are_a_question_and_are_never_listed():
    disputes = DISPUTES.with_columns(Reason=pl.format("{} says {}", "id", "Reason"))
    assert advice(PAYMENTS, labels=disputes)[0]["fraud_if"] == "Reason ILIKE '%fraud%'"


def test_the_payments_own_disputes_count_beside_a_label_file_and_what_they_alone_fill_in_is_barred():
    rows = INLINE.rename({"Dispute Reason": "Reason"}).with_columns(
        sent=pl.col("Dispute Status").str.slice(0, 1)
    )
    tx = read(rows.drop("Dispute Status", "Disputed Amount"), labels=FRAUDS.head(9))
    check(tx)
    assert "sent" in tx.barred


@pytest.mark.parametrize(
    ("others", "taken"),
    [
        ({"settlement_date": 4, "delivered_at": 2, "paid": 0}, "opened"),
        ({"dispute_due_date": 30, "closed": 40}, "opened"),
        ({"seen": 3}, "a question"),
    ],
)
def test_the_report_time_is_none_of_the_payments_own_nor_a_deadline(others, taken):
    times = {name: p.PAID + timedelta(days=days, seconds=20) for name, days in others.items()}
    labels = TRUTH.filter("fraud").select(id="ch_" + pl.col("key"), **times, opened="reported")
    options = {"label_time": "opened"} if taken == "a question" and advice(PAYMENTS, labels=labels) else {}
    check(read(PAYMENTS, labels=labels, **options))


def test_each_label_file_keeps_its_own_report_time_in_a_rerun_and_a_history():
    first, rest = FRAUDS.head(20).rename({"reported": "created"}), TRUTH.filter("fraud").tail(-20)
    labels = [first, rest.select(id="ch_" + pl.col("key"), created="paid", dispute_date="reported")]
    tx = read(PAYMENTS, labels=labels)
    saved = from_stored(to_stored(schema_to_save(tx)))
    check(read(PAYMENTS, labels=labels, **tx.options))
    check(read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels))


def test_a_history_whose_reasons_have_become_unclear_needs_a_condition_of_its_own():
    saved = schema_to_save(read(PAYMENTS, labels=DISPUTES))
    changed = DISPUTES.with_columns(Reason=pl.lit("R7"))
    history = {"needs": [], "labelled": True, "labels": changed}
    with pytest.raises(InputError, match="'R7', which may not mean fraud"):
        read_with_schema(PAYMENTS, saved, **history)
    check(read_with_schema(PAYMENTS, saved, **history, fraud_if=["Reason = 'R7'"]), p.DISPUTED)


NUMBERED = TRUTH.select("amount", time="paid").with_row_index("transaction_id")


@pytest.mark.parametrize("ids", [range(500, 520), range(1400, 9000, 20)], ids=["a burst", "cumulative"])
def test_a_named_id_beats_other_numbers_that_match_a_counter(ids):
    labels = pl.DataFrame({"case_id": [3 * n for n in range(len(ids))], "transaction_id": ids})
    frauds = read(NUMBERED, labels=labels).rows.filter(pl.col(LABEL) == 1).collect()["transaction_id"]
    assert frauds.to_list() == [each for each in ids if each < NUMBERED.height]


def test_numbers_that_could_match_by_chance_are_a_question():
    rows, listed = NUMBERED.with_columns(order_id=pl.col("transaction_id") // 2), list(range(0, 700, 7))
    assert advice(rows, labels=pl.DataFrame({"order_id": listed}))[0]["labels_on"] == "order_id"
    offers = advice(NUMBERED, labels=pl.DataFrame({"a": listed, "b": listed[::-1]}))
    assert [offer["labels_on"] for offer in offers] == ["transaction_id=a", "transaction_id=b"]


def test_a_small_file_beside_others_may_be_empty_or_hold_nothing_of_use():
    extra = [pl.DataFrame({"id": ["ch_1"], "is_fraud": [1]}).clear(), pl.DataFrame({"charge_id": ["ch_1"]})]
    check(read(PAYMENTS, labels=[FRAUDS, *extra, DISPUTES.filter(Reason="general")]))


def test_a_history_file_with_more_columns_or_new_reasons_than_in_training_is_read_in_full():
    def history(trained, labels):
        saved = from_stored(to_stored(schema_to_save(read(PAYMENTS, labels=trained))))
        return read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels)

    check(history(FRAUDS.select("id"), TRUTH.select("fraud", "reported", id="ch_" + pl.col("key"))))
    reworded = DISPUTES.with_columns(pl.col("Reason").replace("fraudulent", "Unauthorized"))
    check(history(DISPUTES, reworded))
    check(history([FRAUDS, DISPUTES.filter(Reason="general")], reworded))


def test_scoring_takes_a_condition_on_the_historys_own_columns():
    every = ['"Dispute Reason" IS NOT NULL']
    check(
        read_with_schema(INLINE, schema_to_save(read(INLINE)), needs=[], labelled=True, fraud_if=every),
        p.DISPUTED,
    )


def test_a_customers_earlier_dispute_is_no_label():
    check(read(cycling(PAYMENTS, "previous_dispute_reason", "fraudulent", "duplicate", None), labels=FRAUDS))


def test_a_cumulative_files_case_numbers_are_not_its_ids():
    labels = (
        pl.DataFrame({"id": range(0, 20_000, 20)})
        .with_row_index("case_no")
        .with_columns(days_open=3 + pl.col("id") % 60)
    )
    assert read(NUMBERED.rename({"transaction_id": "id"}), labels=labels).frauds == NUMBERED.height // 20


@pytest.mark.parametrize("name", ["reported_at", "first_reported_at", "flagged_at"])
def test_a_report_within_hours_beats_the_closing_date(name):
    soon = p.PAID + (p.REPORTED - p.PAID) / 24
    labels = TRUTH.filter("fraud").select(soon.alias(name), id="ch_" + pl.col("key"), closed_at="reported")
    check(read(PAYMENTS, labels=labels), reported=soon)


def test_day_numbers_need_no_telling_name_in_a_label_file():
    labels = FRAUDS.select("id", received=pl.col("reported").dt.epoch("s") / 86_400 + 25_569)
    check(read(PAYMENTS, labels=labels))


def test_reports_of_other_months_date_the_labels_and_are_no_cause_for_doubt():
    found = ff.inspect(
        p.stripe_payments(TRUTH.filter(p.PAID.dt.month() < 6)), labels=DISPUTES, delay="3d"
    ).results
    assert found["plan"]["as_of"] == TRUTH.filter("fraud")["reported"].max().isoformat()
    assert [f["level"] for f in found["findings"] if f["code"] == "unmatched_reports"] == ["note"]


def test_the_payments_own_time_in_a_zone_with_summer_time_is_no_report():
    local = (
        p.PAID.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin").dt.replace_time_zone(None)
    )
    labels = TRUTH.filter("fraud").select(id="ch_" + pl.col("key"), transaction_time=local)
    assert read(PAYMENTS, labels=labels).roles.label_time is None


def test_a_list_of_accounts_is_not_joined_on_its_own_scattered_ids():
    rows = NUMBERED.rename({"transaction_id": "id"}).with_columns(card_id="c" + TRUTH["who"])
    labels = (
        rows.select("card_id").unique(maintain_order=True).head(40).with_columns(id=pl.int_range(40) * 211)
    )
    assert advice(rows, labels=labels)[0]["labels_on"] == "card_id"


def test_a_history_keeps_what_training_was_told_of_each_label_file():
    first, second = (
        cycling(FRAUDS.head(20), "verdict", "A", "B"),
        cycling(FRAUDS.tail(20), "bucket", "X", "Y"),
    )
    saved = schema_to_save(
        read(PAYMENTS, labels=[first, second], fraud_if=["verdict=A", "bucket=X"], label_time="none")
    )
    labels = [first.with_columns(notes=pl.lit("seen")), second]
    history = read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels, fraud_if=["bucket=Y"])
    assert (history.frauds, history.roles.label_time) == (20, None)


def test_a_new_date_column_does_not_bring_back_a_report_time_that_training_did_without():
    saved = schema_to_save(read(PAYMENTS, labels=FRAUDS, label_time="none"))
    labels = FRAUDS.with_columns(exported=pl.date(2025, 1, 1))
    assert read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels).roles.label_time is None


def test_a_condition_of_training_is_not_added_to_the_one_that_replaces_it():
    first = cycling(cycling(FRAUDS.head(20), "kind", "x", "y"), "level", "lo", "hi")
    labels = [first, cycling(FRAUDS.tail(20), "kind", "x", "y")]
    saved = schema_to_save(read(PAYMENTS, labels=labels, fraud_if="kind=x"))
    with pytest.raises(InputError, match="Rename kind in"):
        read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels, fraud_if=["level=hi"])
    labels[0] = first.rename({"kind": "sort"})
    history = read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels, fraud_if=["level=hi"])
    assert history.frauds == 20


def test_a_history_whose_new_reasons_explain_a_new_chargeback_flag_is_read_by_them():
    saved = schema_to_save(read(PAYMENTS, labels=FRAUDS))
    labels = cycling(FRAUDS.head(40), "reason", "fraudulent", "product_not_received").with_columns(
        chargeback=1
    )
    assert read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels).frauds == 20


def test_an_empty_column_of_chargeback_times_is_not_the_label():
    labels = FRAUDS.with_columns(chargeback_at=pl.lit(None, pl.String))
    assert read(PAYMENTS, labels=labels).frauds == FRAUDS.height


@pytest.mark.parametrize("flagged", [False, True])
@pytest.mark.parametrize(("first", "frauds"), [("fraudulent", 20), ("duplicate", 0)])
def test_a_historys_reasons_overrule_a_chargeback_flag_that_training_had_no_cause_to_doubt(
    flagged, first, frauds
):
    trained_on = FRAUDS.with_columns(chargeback=1) if flagged else FRAUDS
    labels = cycling(FRAUDS.head(40), "reason", first, "product_not_received").with_columns(chargeback=1)
    saved = from_stored(to_stored(schema_to_save(read(PAYMENTS, labels=trained_on))))
    assert read_with_schema(PAYMENTS, saved, needs=[], labelled=True, labels=labels).frauds == frauds


LISTED = FRAUDS.head(40)
FLAGGED = LISTED.with_columns(chargeback=1)
MIXED = cycling(FLAGGED, "dispute_reason", "fraudulent", "product_not_received")
OWN_CODES = cycling(FLAGGED, "dispute_reason", *["R01"] * 39, "duplicate")
ONLY_FRAUD = cycling(FLAGGED, "dispute_reason", "fraudulent")


def in_a_file(disputes):
    return {"source": PAYMENTS, "labels": disputes}


def in_another_layout(disputes):
    return in_a_file(disputes.rename({"reported": "report_date"}))


def in_the_payments(disputes):
    rows = PAYMENTS.join(disputes.rename({"reported": "reported_at"}), on="id", how="left")
    return {"source": rows.with_columns(pl.selectors.matches("^(chargeback|is_fraud)$").fill_null(0))}


def as_history(tx, data, without=()):
    stored = {key: value for key, value in to_stored(schema_to_save(tx)).items() if key not in without}
    return read_with_schema(**data, saved=from_stored(stored), needs=[], labelled=True)


PLACES = pytest.mark.parametrize(
    ("then", "now"),
    [(in_a_file, in_a_file), (in_a_file, in_another_layout), (in_the_payments, in_the_payments)],
)


@PLACES
@pytest.mark.parametrize(
    ("trained_on", "disputes", "options", "frauds"),
    [
        (FLAGGED, MIXED, {}, 20),
        (LISTED, MIXED, {}, 20),
        (FLAGGED, ONLY_FRAUD, {}, 40),
        (MIXED, cycling(FLAGGED, "dispute_reason", "Unauthorized", "duplicate"), {}, 20),
        (FLAGGED, cycling(MIXED, "is_fraud", 1, 0, 0, 0), {}, 10),
        (FLAGGED, MIXED, {"label": "chargeback"}, 40),
        (MIXED, MIXED, {"label": "chargeback"}, 40),
        (FLAGGED, OWN_CODES, {"label": "chargeback"}, 40),
        (FLAGGED, MIXED, {"fraud_value": 1}, 40),
        (FLAGGED, MIXED, {"fraud_if": "chargeback = 1"}, 40),
        (LISTED, cycling(LISTED, "is_fraud", 1, 0), {"label": "none"}, 40),
    ],
)
def test_a_history_reads_as_a_fresh_read_with_the_flags_of_training(
    then, now, trained_on, disputes, options, frauds
):
    tx, fresh = read(**then(trained_on), **options), read(**now(disputes), **options)
    for trained in (tx, read(**then(trained_on), **tx.options)):
        history = as_history(trained, now(disputes))
        assert history.frauds == frauds
        assert history.rows.select(LABEL).collect().equals(fresh.rows.select(LABEL).collect())


@pytest.mark.parametrize(("label", "value"), [("dispute_status", "lost"), ("dispute_reason", "R01")])
def test_a_named_fraud_value_holds_whatever_reasons_a_history_has(label, value):
    labels = cycling(PAYMENTS.select("id"), label, value, "other")
    tx = read(PAYMENTS, labels=labels, label=label, fraud_value=value)
    history = as_history(tx, in_a_file(cycling(labels, "reason", "fraudulent", "fraudulent", "duplicate")))
    assert history.frauds == (labels[label] == value).sum()


@PLACES
@pytest.mark.parametrize("trained_on", [FLAGGED, MIXED])
def test_one_plain_reason_among_own_codes_is_a_question_in_a_history_too(then, now, trained_on):
    tx = read(**then(trained_on))
    with pytest.raises(InputError, match="'R01', 'duplicate', which may not mean fraud"):
        as_history(tx, now(OWN_CODES))
    assert as_history(tx, now(OWN_CODES) | {"fraud_if": ["dispute_reason=R01"]}).frauds == 39


def test_one_plain_reason_among_own_codes_is_a_question_beside_other_files():
    some, _ = advice(PAYMENTS, labels=[OWN_CODES, FRAUDS.tail(-40)])
    assert read(PAYMENTS, **some).frauds == FRAUDS.height - 1


@PLACES
def test_a_model_that_does_not_say_whether_its_flag_was_guessed_keeps_it(then, now):
    assert as_history(read(**then(FLAGGED)), now(MIXED), ("named_labels", "label_guessed")).frauds == 40


def test_such_a_model_keeps_the_reasons_of_one_file_beside_the_flag_of_another():
    data = in_a_file([FLAGGED.head(20), MIXED.tail(20)])
    assert as_history(read(**data), data, ("named_labels", "label_guessed")).frauds == 30


@pytest.mark.parametrize("place", [in_a_file, in_the_payments])
@pytest.mark.parametrize(("trained_on", "warnings"), [(FLAGGED, ["labels_changed"]), (MIXED, [])])
def test_a_history_warns_where_it_is_read_otherwise_than_in_training(place, trained_on, warnings):
    history = as_history(read(**place(trained_on)), place(MIXED))
    assert [finding.code for finding in history.findings] == [*warnings, "fraud_reasons"]
