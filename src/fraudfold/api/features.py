"""`build_features`: the features alone, for use elsewhere."""

import polars as pl

from fraudfold.api.config import FeaturesConfig
from fraudfold.api.pipeline import transactions
from fraudfold.columns import ID, LABEL, ROW, STAMP, in_order, literal_col
from fraudfold.features.build import features_of
from fraudfold.features.declared import declared_features
from fraudfold.features.presets import feature_spec, wanted_features
from fraudfold.features.screening import Screening, screen
from fraudfold.options import keywords, listed
from fraudfold.report.terminal.console import console
from fraudfold.report.terminal.summary import findings, header
from fraudfold.results.describe import describe
from fraudfold.validation.label_delay import plan_delay


@keywords(FeaturesConfig)
def build_features(config: FeaturesConfig) -> pl.DataFrame:
    """Point-in-time features: one row per transaction, in time order, after its id, time, keys and label.

    With no test stage to keep apart, columns are screened on all rows. Features are discovered on the older
    half of the period.
    """
    wanted, tx = wanted_features(config), transactions(config)
    timing, screening = plan_delay(tx, config).timing, Screening()
    declared = declared_features(tx, config)
    if wanted != "handbook" or declared or listed(config.exclude) or tx.roles.weight:
        screening = screen(tx, config, timing, test_start=None, declared=declared)
    midway = tx.first and tx.last and tx.first + (tx.last - tx.first) / 2
    spec = feature_spec(tx, config, screening, timing, declared, wanted, discover_at=midway)
    rows = timing.apply(tx.rows if tx.ordered else in_order(tx.rows.collect()).lazy())

    roles = tx.roles
    leading = {roles.id or "row": pl.col(ID if roles.id else ROW)}
    if roles.time:
        leading[roles.time[0] if len(roles.time) == 1 else "time"] = pl.col(STAMP)
    leading |= {name: literal_col(name) for name in (roles.card, *roles.entities) if name}
    leading[roles.label or "label"] = pl.col(LABEL)
    keys = rows.select(**{name: column for name, column in leading.items() if name not in spec.names})
    if config.verbose:
        found = describe(tx, dropped=screening.unused(spec.names), findings=screening.findings(spec))
        console().print(header(found), findings(found.findings))
    return keys.collect().hstack(features_of(spec, rows))
