import json
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

import histories
import polars as pl
import pytest
import replay
from histories import START, made_up
from payments import orders, quick
from polars.testing import assert_frame_equal
from replay import DAY

import fraudfold as ff
from fraudfold.features.build import features_of
from fraudfold.features.spec import Feature

HISTORY = made_up(0, "assumed delay", rows=1500, days=36, cards=120, rate=0.2)
T = START + 28 * DAY
DECLARED = [
    "spend = sum(amount) by card over 9d",
    "hints = distinct(hint) by shop+channel over 2d",
    "risk = fraud_rate() by channel over 3d",
    "ratio = amount / spend",
    "odd = ratio > 0.5 AND channel = 'web' AND card_payments_12h < 3",
    "initial = LEFT(channel, 1)",
]


def run(rows=None, **options):
    plan = {"train": "8d", "test": "3d", "folds": 1, "features": "amount", "feature": DECLARED}
    given = histories.roles(HISTORY) | histories.timing(HISTORY) | histories.QUIET | plan
    given["models"] = "lightgbm n_estimators=10 min_child_samples=3"
    return ff.backtest(histories.frame(HISTORY) if rows is None else rows, **(given | options))


@cache
def model():
    return run(as_of=T).model


def values(text, **columns):
    times = [datetime(2024, 1, day) for day in (1, 2, 3)]
    rows = pl.DataFrame({"time": times, "card": "a", "is_fraud": [0, 1, 0], **columns})
    texts = [text] if isinstance(text, str) else text
    built = ff.build_features(rows, card="card", features="columns", feature=texts, delay="1d")
    return built[:, -1].to_list()


def test_aggregates_as_written_equal_the_replay():
    history = made_up(1, "report times", rows=120, days=12)
    written = {
        "COUNT(*) by card over 1d": ("payments", None, DAY, ("card",)),
        "count(channel) BY card OVER 2 d": ("count", "channel", 2 * DAY, ("card",)),
        'std( "Amount" ) by shop + `channel` over 1w': ("std", "amount", 7 * DAY, ("shop", "channel")),
        "new(card) by hint over 12h": ("new", "card", DAY / 2, ("hint",)),
        "fraud_rate() by card+shop over 5d": ("fraud_rate", None, 5 * DAY, ("card", "shop")),
    }
    declared = [f"f{place} = {text}" for place, text in enumerate(written)]
    built = ff.build_features(histories.read(history), feature=declared, **histories.timing(history))
    features = [Feature(f"f{place}", *parts) for place, parts in enumerate(written.values())]
    for name, expected in replay.features(history, features, DAY).items():
        assert built[name].to_list() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("amount / cash", [None, 0.0, -2.0]),
        ("COALESCE(amount / cash, 7)", [7.0, 0.0, -2.0]),
        ("1 / (1 / -cash)", [None, -2.0, 2.0]),
        ("amount / cash > -9", [0, 1, 1]),
        ("amount % cash >= 0", [0, 1, 1]),
        ("COALESCE(LN(cash / 2), SQRT(cash), 5)", [0.0, 0.0, 5.0]),
        ("amount * 1e308", [None, 0.0, None]),
        ("amount * (1 / 2)", [4.0, 0.0, 2.0]),
        ("amount / LENGTH(town)", [2.0, 0.0, None]),
        ("LENGTH(town) - LENGTH(town || 'x')", [-1.0, -1.0, None]),
        ("(amount > 1) * cash", [0.0, 0.0, -2.0]),
        ("amount", [8.0, 0.0, 4.0]),
        ("UPPER(LEFT(town, 1))", ["B", "O", None]),
        ("town <> 'Bern'", [0, 1, 0]),
        ("amount / card_payments_2d", [8.0, 0.0, 2.0]),
    ],
)
def test_a_formula_gives_a_finite_value_or_a_blank(text, expected):
    columns = {"amount": [8.0, 0.0, 4.0], "cash": [0.0, 2.0, -2.0], "town": ["Bern", "oslo", None]}
    assert values(f"x = {text}", **columns) == expected


@pytest.mark.parametrize(
    ("function", "text"), [("mean", "amount = a"), ("max", "amount = a"), ("std", "a = 0")]
)
def test_rounding_does_not_set_equal_amounts_apart(function, text):
    assert values([f"a = {function}(amount) by card over 9d", f"x = {text}"], amount=0.1)[1:] == [1, 1]


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        ("amount / 2", "is not NAME = EXPR"),
        ("x = amout * 2", "Did you mean amount"),
        ("x = amount * * 2", "from character 10"),
        ("x = amount /", "cannot be read"),
        ("x = 3", "names no column"),
        ("x = country * 2", "reads country as numbers"),
        ("x = sum(country) by country over 1d", "reads country as numbers"),
        ("x = max(created_at) by country over 1d", "reads created_at as numbers"),
        ("x = created_at - created_at", "cannot be worked out"),
        ("x = country ~ '('", "cannot be worked out"),
        ("x = LAG(amount)", "calls LAG"),
        ("x = avg(amount) by country over 1d", "no aggregate.*mean"),
        ("x = sum(amount) by country", r"is not AGG\(COL\)"),
        ("x = sum(amount) by country+ over 1d", r"is not AGG\(COL\)"),
        ("x = 1 / sum(amount) by country over 1d", "declare it first"),
        ("x = sum() by country over 1d", "needs a column"),
        ("x = sum(amount) by country over ever", "no window"),
        ("x = sum(amount) by contry over 1d", "Did you mean country"),
        ("x = sum(amount) by hour over 1d", "hour is a feature"),
        (["x = y + 1", "y = amount"], "declared before it"),
        (["x = amount", "X = signal"], "is taken"),
        ("none = amount", "is taken"),
        ("signal = amount", "name of the column"),
        ("hour = amount", "built-in"),
        (["f0 = amount", "f1 = signal", *(f"f{n + 2} = f{n} + f{n + 1}" for n in range(40))], "simpler"),
        ("x = is_fraud + 0", "tells the label"),
        ("x = mean(is_fraud) by country over 9d", "tells the label"),
        ("x = count() by country+is_fraud over 9d", "tells the label"),
        ("x = fraud_rate(is_fraud) by country over 9d", "takes no column"),
        ("x = count(reported_at) by country over 9d", "tells the label"),
        ('x = max("ff:label") by country over 9d', "no column"),
        ("x = sum(refund_amount) by country over 9d", "outcome of the decision"),
        ("x = scenario * 2", "gives the label away.*include="),
        ("x = ticket_id IS NULL", "gives the label away"),
        ("x = handled IS NULL", "needs handled.*include="),
        ("x = settled > '2018-06-01'", "later than its payment"),
        ("x = live * 2", "a score to assess"),
        ("x = gappy * 2", "in exclude="),
    ],
)
def test_a_mistake_or_a_leak_is_refused_before_any_fit(feature, words, monkeypatch):
    monkeypatch.delattr("fraudfold.backtesting.scheduler.run_fit_task")
    fraud, later = pl.col("is_fraud") == 1, pl.col("created_at") + timedelta(days=3)
    rows = orders().with_columns(
        reported_at=pl.when(fraud).then(pl.col("created_at") + timedelta(days=2)),
        refund_amount=(fraud & (pl.col("order_id") % 2 == 0)) * 2.0,
        scenario=fraud * 3.0,
        handled=pl.when(fraud | (pl.col("order_id") % 99 == 0)).then(later),
        settled=later,
        ticket_id=pl.when(fraud | (pl.col("order_id") % 99 == 0)).then(
            pl.format("T{}", pl.col("order_id") * 7)
        ),
    )
    with pytest.raises(ff.InputError, match=words):
        quick(rows, feature=feature, baseline="live", exclude="gappy")


def test_a_later_time_that_is_known_at_the_payment_can_be_included():
    rows = orders().with_columns(departure=pl.col("created_at") + timedelta(days=9))
    built = ff.build_features(
        rows, time="created_at", include="departure", feature="x = departure > created_at"
    )
    assert built["x"].min() == 1


@pytest.mark.parametrize("text", ["hit * 2", "max(hit) by country over 1min"])
def test_a_suspect_column_is_warned_of_when_only_a_declared_feature_reads_it(text):
    fraud, order = pl.col("is_fraud") == 1, pl.col("order_id")
    rows = orders().with_columns(hit=(fraud & (order % 10 < 7)) * 1.0)
    done = quick(rows, include="hit", feature=f"x = {text}", models="tree max_depth=2 without=hit")
    assert any(each.message.startswith("hit alone picks out") for each in done.findings)


def test_history_is_refused_where_the_export_would_give_the_label_away_or_has_no_time():
    rows = orders().with_columns(weight=10 - 9 * pl.col("is_fraud"), user=pl.col("order_id") % 900)
    count, rate = (f"x = {function}() by country over 9d" for function in ("count", "fraud_rate"))
    listed = {"labels": pl.DataFrame({"user": range(80)}), "labels_on": "user", "card": "user"}
    for source, options, words in (
        (rows, {"weight": "weight", "feature": count}, "sampled at different rates"),
        (rows, {"weight": "weight", "feature": "x = weight * 2"}, "tells the label"),
        (rows.drop("is_fraud", "weight"), {"feature": rate, **listed}, "no report times"),
        (orders().drop("created_at"), {"time": "none", "feature": count}, "needs times"),
    ):
        with pytest.raises(ff.InputError, match=words):
            ff.build_features(source, **options)


def test_a_saved_model_holds_no_value_of_a_personal_column_that_its_features_read():
    rows = orders().with_columns(email=pl.format("person{}@example.com", pl.col("order_id") % 97))
    for text in ("LOWER(email)", "email", "LEFT(email, 9)"):
        with pytest.raises(ff.InputError, match="could put values of email in the saved model"):
            quick(rows, feature=f"x = {text}")
    safe = ["LENGTH(email)", "email LIKE '%1@%'", "new(email) by country over 1d", "count() by email over 9d"]
    quick(rows, feature=[f"x{place} = {text}" for place, text in enumerate(safe)]).save("run")
    assert not any(b"@example" in file.read_bytes() for file in Path("run").rglob("*.*"))


def test_rules_read_declared_features():
    rows, options = histories.frame(HISTORY), histories.roles(HISTORY) | histories.timing(HISTORY)
    rules = ["declared: busy", "built in: card_payments_2d > 1"]
    declared = ["n = count() by card over 2d", "busy = n > 1"]
    for done in (
        ff.evaluate(rows, feature=declared, rule=rules, **options),
        run(feature=declared, rule=rules),
    ):
        one, other, _ = done.results["rules"]
        assert one["test"]["alerts"] and one["test"] == other["test"]
    with pytest.raises(ff.InputError, match="only rules"):
        ff.evaluate(rows, feature=declared, score="hint", **options)


def test_a_declared_time_since_an_event_stops_at_its_window_where_a_rule_s_own_does_not():
    rules = ["declared: quiet > 1000", "built in: card_days_since_fraud > 1000"]
    done = run(feature="quiet = card_days_since_fraud + 0", windows="2d", rule=rules)
    declared, built_in, _ = (each["test"]["alerts"] for each in done.results["rules"])
    assert built_in and not declared and done.model.history_needed < 30 * DAY


def test_a_saved_formula_still_reads_text_as_a_time():
    text = "late = created_at >= '2018-06-01T10:00'"
    saved = ff.load(quick(orders(), feature=text).model.save("model"))
    built = features_of(saved.spec, ff.read(orders()).rows)
    assert built["late"].sum() == (orders()["created_at"] >= datetime(2018, 6, 1, 10)).sum()


def test_a_saved_model_gives_the_scores_of_the_backtest_from_just_the_history_it_asks_for():
    fold, saved = run(test_start=T).scores.filter(stage="test"), ff.load(model().save("model"))
    assert saved.spec == model().spec and saved.history_needed == 9 * DAY
    rows = histories.frame(HISTORY).drop("opened")
    new = rows.filter(pl.col("time").is_between(T, T + 3 * DAY, closed="left")).drop("fraud")
    # The same numbers, stored as another type.
    new.with_columns(pl.col("hint").cast(pl.Int8)).write_parquet("new.parquet")
    past = rows.filter(pl.col("time").is_between(T - 9 * DAY, T + 3 * DAY))
    scored = fold.select("id").join(saved.score("new.parquet", past), on="id", maintain_order="left")
    assert scored["score"].equals(fold["score"])
    assert "on this card added up to" in " ".join(saved.score(new, past, top_k=30)["reasons"])


def test_scoring_checks_the_columns_that_declared_features_read():
    rows = histories.frame(HISTORY)
    new, past = rows.filter(pl.col("time") >= T), rows.filter(pl.col("time") < T)
    blank = pl.lit(None, pl.String).alias("channel")
    for given, words in (
        ((new, past.drop("hint")), "no column hint"),
        ((new.drop("channel"), past), "no column channel"),
        ((new, past.with_columns(blank)), "channel is blank"),
        ((new.with_columns(pl.col("hint") * 100), past), "hint is on another scale"),
    ):
        with pytest.raises(ff.InputError, match=words):
            model().score(*given)


def test_explain_has_words_for_each():
    done = run()
    meanings = dict(done.explain(done.scores["id"][-1]).select("feature", "meaning").rows())
    assert meanings.keys() == {"amount", "spend", "hints", "risk", "ratio", "odd", "initial"}
    assert meanings["odd"] in ("odd is true", "odd is false")


def test_the_cache_tells_definitions_and_the_columns_behind_them_apart():
    rows = histories.frame(HISTORY)
    turned = rows.with_columns(pl.col("hint").reverse())
    for source, window in ((rows, "2d"), (rows, "3d"), (turned, "3d")):
        declared = [f"m = mean(hint) by card over {window}", "x = m * 2"]
        options = {"feature": declared, "models": "tree max_depth=4 without=m"}
        cached, plain = (run(source, no_cache=off, **options).scores for off in (False, True))
        assert_frame_equal(cached, plain)


def test_a_study_of_the_delay_moves_the_window_of_a_declared_fraud_rate():
    given = histories.roles(HISTORY) | histories.timing(HISTORY) | histories.QUIET
    given |= {"models": "tree max_depth=4", "train": "8d", "test": "3d", "folds": 1, "arms": "1d,4d"}
    declared = {"features": "amount", "feature": "risk = fraud_rate() by shop over 7d"}
    one, other = (
        ff.study("delay", histories.frame(HISTORY), **given, **each).results["study"]
        for each in (declared, {"features": "amount,shop_fraud_rate_7d"})
    )
    assert one == other


def test_run_toml_repeats_the_run():
    histories.frame(HISTORY).write_parquet("rows.parquet")
    first = run("rows.parquet", out="run")
    assert ff.backtest(**ff.read_config("run/run.toml"), no_cache=True).scores.equals(first.scores)
    assert "channel = " not in json.dumps(first.results)


def test_going_without_a_feature_is_never_having_had_it_unless_a_formula_reads_it():
    lean = run(models="tree max_depth=4 without=hints+RISK+*al")
    assert lean.model.features == ["amount", "spend", "ratio", "odd"]
    declared = [DECLARED[0], *DECLARED[3:5]]
    assert lean.scores.equals(run(models="tree max_depth=4", feature=declared).scores)
    assert (
        run(models=("tree", {"without": [["spend", "amount"]]}), feature=declared).model.history_needed.days
        == 9
    )
    for without, words in (("spemd", "Did you mean spend"), ("*", "leaves no feature"), ("a+", "names none")):
        with pytest.raises(ff.InputError, match=words):
            run(models=f"tree without={without}")
