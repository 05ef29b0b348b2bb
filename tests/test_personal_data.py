"""What a run hands on holds nobody's data."""

import io
import json
import struct
import zipfile
from pathlib import Path

import polars as pl
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as resampling_pipeline
from payments import codes, orders, quick
from people import IDENTIFIERS, payments
from plotly.offline import get_plotlyjs
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC

import fraudfold as ff

BOOSTED = "boosted n_estimators=10"


def unpacked(content):
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return b"\n".join(name.encode() + unpacked(archive.read(name)) for name in archive.namelist())


def handed_on(run):
    """Every byte and file name of the saved run and the cache, but for the files that are meant for rows."""
    run.save("run")
    files = [path for path in Path().rglob("*") if path.is_file() and path.name != "scores.parquet"]
    contents = (unpacked(path.read_bytes()).replace(get_plotlyjs().encode(), b"") for path in files)
    return b"\n".join([*contents, *map(bytes, files), repr(run.findings).encode()]).lower()


def spellings(value):
    if isinstance(value, str):
        texts = [value, value.replace(" ", ""), json.dumps(value)[1:-1]]
        return [*(text.lower().encode() for text in texts), value.lower().encode("utf-32-le")]
    as_float32 = struct.unpack("f", struct.pack("f", value))[0]
    texts = {f"{number:{form}}" for number in (value, as_float32) for form in (".15g", ".17g")}
    return [*(text.encode() for text in texts), struct.pack("d", value).lower()]


def leaked(content, values):
    return [value for value in values if any(each in content for each in spellings(value))]


@pytest.mark.parametrize(
    ("model", "card"),
    [(BOOSTED, True), (BOOSTED, False), ("logistic", False), ("xgboost n_estimators=5", True)],
)
def test_no_value_of_an_identifier_is_in_the_model_the_cache_or_the_results(model, card):
    frame = payments(25, card=card)
    content = handed_on(quick(frame, models=model, no_cache=False, by="country", block="off"))
    assert leaked(content, ["United Kingdom"]) and b".npz" in content
    assert leaked(content, [value for name in IDENTIFIERS for value in frame[name].unique()]) == []


ONE_HOT = make_pipeline(make_column_transformer((OneHotEncoder(), ["town"])), LogisticRegression())


@pytest.mark.parametrize("model", [BOOSTED, ONE_HOT], ids=["ours", "one-hot"])
def test_a_level_that_one_card_has_to_itself_is_not_stored_even_if_it_is_the_commonest(model):
    hermit = pl.col("id") % 2 == 0
    frame = payments(400).select("id", "time", "amount", "is_fraud", "card_id", town="country")
    frame = frame.with_columns(
        card_id=pl.when(hermit).then(1).otherwise("card_id"),
        town=pl.when(hermit).then(pl.lit("Hermitage")).otherwise("town"),
    )
    run = quick(frame, models=model, no_cache=False, by="town", block="off")
    assert leaked(handed_on(run), ["Hermitage", "United Kingdom"]) == ["United Kingdom"]
    scored = ff.load("run").score(frame.tail(9), frame)
    assert scored.equals(run.model.score(frame.tail(9), frame))


def test_the_largest_payment_is_not_in_the_model():
    frame = orders().with_columns(
        amount=pl.when(pl.col("order_id") == 5400).then(987654.0).otherwise("amount")
    )
    folder = quick(frame, models=BOOSTED).model.save("model")
    assert not any(b"987654" in path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(algorithm="brute"),
        make_pipeline(StandardScaler(), CalibratedClassifierCV(SVC(), cv=2)),
        make_pipeline(KNNImputer(), LogisticRegression()),
    ],
    ids=["neighbours", "support vectors", "imputer"],
)
def test_an_estimator_that_keeps_training_rows_is_neither_saved_nor_cached(model):
    run = quick(orders(), models=model, folds=1, features=["signal"], no_cache=False)
    assert b"estimator.skops" not in handed_on(run)
    assert "keeps the rows" in run.findings[-1].message
    assert run.model.score(orders().tail(3)).height == 3


def test_a_sampler_in_a_pipeline_leaves_its_neighbours_behind():
    model = resampling_pipeline(StandardScaler(), SMOTE(), LogisticRegression())
    content = handed_on(quick(orders(), models=model, folds=1, no_cache=False))
    assert b"logisticregression" in content and b"_fit_x" not in content


@pytest.mark.parametrize("name", ["a", "e", "k", "card_id", "id"])
def test_segments_and_features_that_would_name_people_are_refused(name):
    with pytest.raises(ff.InputError, match=f'by="{name}" would make segments of people.*use by="mcc"'):
        quick(payments(25), by=name)
    for option in ("include", "features"):
        with pytest.raises(ff.InputError, match=f"{name} cannot be a feature"):
            quick(payments(25), **{option: name})


def test_the_advice_on_a_personal_column_works():
    frame = payments(25, card=False)
    with pytest.raises(ff.InputError, match=r'entity="e".*category="e"'):
        quick(frame, include="e")
    run = quick(frame, entity="e", by="mcc")
    assert "e_fraud_rate_7d" in run.model.features
    assert leaked(handed_on(run), frame["e"].unique()) == []
    with pytest.raises(ff.InputError, match='add category="e"'):
        quick(frame, by="e")
    run = quick(frame, category="e", by="e")
    assert "e" in run.model.features and "personal_category" in codes(run)


def test_a_listed_account_that_matches_nothing_is_not_quoted(found):
    frame = payments(25).drop("is_fraud")
    listed = pl.DataFrame({"d": [*frame["d"].unique().sort()[:5], "DE" + "7" * 20]})
    message = found(ff.read(frame, labels=listed, labels_on="d"), "unmatched_reports").message
    assert message.startswith("1 of the 6") and "777" not in message


def test_a_file_of_four_cards_names_none_of_their_holders():
    frame = payments(4).select("id", "time", "card_id", "amount", "is_fraud", "e", "g")
    assert leaked(handed_on(quick(frame, folds=1, block="off")), [*{*frame["e"]}, *{*frame["g"]}]) == []


def test_an_encoder_that_is_given_its_levels_gets_the_column_as_it_is():
    frame = payments(60).select("id", "time", "card_id", "amount", "is_fraud", "country")
    frame = frame.with_columns(pl.col("country").replace("US", "DE").alias("town"))
    frame = frame.with_columns(town=pl.when(pl.col("card_id") == 70_001).then(pl.lit("US")).otherwise("town"))
    encoder = OneHotEncoder(categories=[["DE", "FR", "US", "United Kingdom"]])
    model = make_pipeline(make_column_transformer((encoder, ["town"])), LogisticRegression())
    run = quick(frame, models=model, folds=1, features=["town"], block="off")
    assert run.model.score(frame)["score"].n_unique() == 4


def test_a_faulty_cell_is_shown_to_the_user_but_not_saved():
    shifted = pl.col("signal").cast(pl.String).replace(str(orders()["signal"][9]), "Ivo Zzyzx")
    run = quick(orders().with_columns(shifted), folds=1)
    saved = run.save("run")
    assert "Zzyzx" in repr(run.findings) and "not_numbers" in codes(ff.open_run(saved))
    assert "Zzyzx" not in (saved / "results.json").read_text()


def test_a_level_that_one_encoder_lists_is_not_pooled_for_another():
    tier = pl.Series(["low", "mid"] * 3000).scatter([3000, 3600], "high").scatter(5999, "top")
    town = pl.col("country").fill_null("DE")
    frame = orders().with_columns(
        tier=tier, town=pl.when(order_id=5000).then(pl.lit("Bivio")).otherwise(town)
    )
    ordinal = OrdinalEncoder(categories=[["low", "mid", "high", "top"]])
    encoders = make_column_transformer(
        (ordinal, ["tier"]), (OneHotEncoder(handle_unknown="ignore"), ["town"])
    )
    run = quick(frame, models=make_pipeline(encoders, LogisticRegression()), features=["tier", "town"])
    assert leaked(handed_on(run), ["Bivio"]) == []
    new = frame.head(4).with_columns(tier=pl.Series(ordinal.categories[0]), town=pl.lit("DE"))
    assert ff.load("run").score(new)["score"].n_unique() == 4


def test_numbers_that_only_seem_personal_can_be_included_with_a_warning():
    frame = payments(400).select("id", "time", "card_id", "amount", "is_fraud", "g")
    frame.write_csv("a.csv")
    assert "personal_category" not in codes(quick("a.csv", folds=1))
    run = quick("a.csv", folds=1, include="g")
    assert "g" in run.model.features and "g" not in run.model.spec.categories
    assert "personal_category" in codes(run)
    run.save("run")
    new = frame.tail(50).with_columns(pl.col("g").cast(pl.Float64))
    assert ff.load("run").score(new, frame).equals(run.model.score(frame.tail(50), frame))
