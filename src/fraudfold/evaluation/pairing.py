"""The verdict between two runs' selected models, on the test rows that both of them scored."""

from typing import NamedTuple

import polars as pl
from msgspec import structs

from fraudfold.evaluation.uncertainty import DEFAULT_METRIC, DRAWS
from fraudfold.metrics import bootstrap
from fraudfold.metrics.registry import AREAS
from fraudfold.results.schema import PairedMetric, Pairing, RunResult

_ENTITY = "entity_"


class Tested(NamedTuple):
    """A run under the `name` that messages give it, with the content of its scores.parquet."""

    name: str
    results: RunResult
    scores: pl.DataFrame

    def rows(self) -> pl.DataFrame:
        """The test rows, in one form whatever the run's roles and file. Higher scores are riskier."""
        absent = (
            pl.lit(None).alias(role) for role in ("card", "amount", "weight") if role not in self.scores
        )
        return (
            self.scores.filter(stage="test")
            .with_columns(absent)
            .select(
                "fold",
                "label",
                pl.col("id", "card").cast(pl.String),
                pl.selectors.starts_with(_ENTITY),
                pl.col("time").dt.epoch("us"),
                pl.col("amount").cast(float),
                pl.col("weight").cast(float).fill_null(1),
                pl.col("score") * (-1 if self.results.winner.reverse else 1),
            )
        )


def pair(a: Tested, b: Tested) -> Pairing:
    """Match the rows by id. Wherever a match could be wrong there is a reason, and no verdict."""
    first, second = a.rows(), b.rows()
    pairing = Pairing(tested=(first.height, second.height))
    records = a.results.record, b.results.record
    same_rows = bool(records[0] and records[1] and records[0].rows_hash == records[1].rows_hash)
    if reason := _unfit(a, first, same_rows=same_rows) or _unfit(b, second, same_rows=same_rows):
        return structs.replace(pairing, reason=reason)
    rows = first.join(second, on="id", suffix="_b", maintain_order="left")
    if rows.height and not same_rows and (reason := _other_payments(rows, a.results, b.results)):
        return structs.replace(pairing, reason=reason)
    pairing = structs.replace(pairing, rows=rows.height, frauds=rows.filter(label=1, label_b=1).height)
    if reason := _no_evidence(rows):
        return structs.replace(pairing, reason=reason)

    # Each fit has a scale of its own, so rows are ranked together only where both runs' fits are the same.
    fold = rows.select(pl.struct("fold", "fold_b").rank("dense")).to_series()
    card = rows["card"].fill_null(rows["card_b"])
    # Those of the run that knows more of them. Where both have one, the first run's has the plain name.
    own = [[name for name in each.columns if name.startswith(_ENTITY)] for each in (first, second)]
    entities = [
        rows[name + "_b" * (len(own[1]) > len(own[0]) and name in own[0])] for name in max(own, key=len)
    ]
    draws = bootstrap(
        rows["label"],
        {"a": rows["score"], "b": rows["score_b"]},
        fold=fold,
        clusters=[key for key in (card, *entities) if key.count()],
        weight=rows["weight"],
        metrics=AREAS,
        draws=DRAWS,
    )
    metrics = [
        PairedMetric(
            **vars(draws.compare("a", "b", metric)),
            metric=metric,
            a=draws.estimate("a", metric),
            b=draws.estimate("b", metric),
        )
        for metric in sorted(AREAS, key=lambda metric: metric != DEFAULT_METRIC)
    ]
    same = bool((rows["score"] == rows["score_b"]).all())
    if not same and (
        reason := _hidden_outcomes(a) or _hidden_outcomes(b) or _lacks_keys(a, b, len(entities))
    ):
        metrics = [structs.replace(each, verdict="cannot tell") for each in metrics]
    return structs.replace(
        pairing, verdict=metrics[0].verdict, reason=reason, same_scores=same, metrics=metrics
    )


def _lacks_keys(a: Tested, b: Tested, entities: int) -> str | None:
    """Frauds that gather at a merchant are less evidence than they seem without it."""
    if entities or not (known := a.results.data.roles.entities or b.results.data.roles.entities):
        return None
    return f"Neither run stored its rows' {known[0]}, by which fraud may gather. Rerun one with its run.toml."


def _unfit(run: Tested, rows: pl.DataFrame, *, same_rows: bool) -> str | None:
    results = run.results
    if results.plan.strategy == "repeated":
        return f"{run.name} has repeated validation, which scores each row several times."
    if results.kind != "evaluate" and results.plan.test_start is None:
        return f"{run.name} has shuffled validation, whose fits have seen the future of the rows they score."
    if not results.data.roles.id and not same_rows:
        return (
            f"The ids of {run.name} are row numbers, and the two runs' rows are not known to be the same. "
            "Rerun both with --id, or on one file."
        )
    if repeats := rows["id"].drop_nulls().is_duplicated().sum():
        return (
            f"{repeats:,} test rows of {run.name} share their id with another. Rerun it with a unique --id."
        )
    return None


def _other_payments(rows: pl.DataFrame, a: RunResult, b: RunResult) -> str | None:
    """Two exports may each number their rows from one, so a shared id has to be borne out by the payment."""
    ours, theirs = a.data.roles, b.data.roles
    roles = ["time"] if ours.time and theirs.time else []
    roles += [r for r in ("amount", "card") if getattr(ours, r) and getattr(ours, r) == getattr(theirs, r)]
    if not roles:
        return (
            "The rows are not known to be the same, and have no time, amount or card to bear out their ids."
        )
    for role in roles:
        if count := rows[role].ne_missing(rows[f"{role}_b"]).sum():
            return f"{count:,} of {rows.height:,} shared ids differ in {role}, so may be other payments."
    return None


def _no_evidence(rows: pl.DataFrame) -> str | None:
    if rows.is_empty():
        return "No row was tested by both. Rerun them with one --test-start."
    for role in ("label", "weight"):
        if count := (rows[role] != rows[f"{role}_b"]).sum():
            return f"The {role}s of {count:,} of these rows disagree. Rerun both on the same {role}s."
    return None if rows["label"].n_unique() == 2 else "It takes both frauds and genuine payments to rank."


def _hidden_outcomes(run: Tested) -> str | None:
    """A score that was acted on has hidden its own best catches, and scores.parquet lacks those rows."""
    if run.results.kind != "evaluate" or not (unknown := run.results.total("test", "unknown")):
        return None
    return (
        f"{unknown:,.0f} test rows of {run.name} have no known outcome, as when its score had them declined. "
        "Give that score to --baseline in the other run, which allows for them."
    )
