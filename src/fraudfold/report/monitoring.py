"""A monitor's results in words, tables and charts, for the terminal and the page."""

from collections.abc import Iterator
from itertools import accumulate

from fraudfold.report.format import (
    Formatter,
    bracketed,
    capital,
    count,
    figure,
    moment,
    percent,
    plural,
    quantity,
    threshold_text,
)
from fraudfold.report.plots.axes import axis, instant, time_axis
from fraudfold.report.plots.chart import Chart
from fraudfold.report.plots.colours import BLUE, LEVEL_PEN, VERMILION, Pen
from fraudfold.report.plots.marks import bars, line
from fraudfold.report.text_table import TextTable
from fraudfold.results.monitoring import MonitorResult

MOST_INPUTS = 10
_ESTIMATES: dict[str, tuple[str, Formatter]] = {
    "recall": ("frauds caught", percent),
    "precision": ("alerts that are fraud", percent),
    "value_recall": ("fraud value caught", percent),
    "fraud_rate": ("fraud rate", percent),
    "frauds": ("frauds", count),
    "lost": ("lost without it", quantity),
    "caught": ("caught", quantity),
    "saved": ("saved, after what alerts cost", quantity),
}


def period_sentence(results: MonitorResult) -> str:
    data = results.data
    sentence = (
        f"{plural(data.rows, 'payment')} from {moment(data.first, results)} to {moment(data.last, results)}"
    )
    sentence += (
        f", with the reports up to {moment(data.as_of, results)}." if data.as_of else ", with no labels."
    )
    return sentence + f" {count(data.blocked)} more were on cards already reported." * bool(data.blocked)


def model_sentence(results: MonitorResult) -> str:
    return f"{results.model}, at its saved threshold of {threshold_text(results.threshold)}."


def headline(results: MonitorResult) -> str:
    return f"{capital(results.verdict)}."


def counts(results: MonitorResult) -> TextTable:
    names = {"alerted": "reports on alerted payments", "other": "reports on other payments"}
    found = {"alerts": results.alerts} | {names[name]: each for name, each in results.reports.items()}
    rows = [
        [name, count(each.count), quantity(each.expected), bracketed(each.ratio, quantity)]
        for name, each in found.items()
    ]
    return TextTable(["", "so far", "expected\nby now", "ratio\n(95% interval)"], rows)


def projections(results: MonitorResult) -> TextTable | None:
    """The sums are for the whole period, so the backtest has none to set beside them."""
    rows = [
        [
            words,
            bracketed(results.estimates[name], written),
            written(was) if (was := results.backtest.get(name)) is not None else "",
        ]
        for name, (words, written) in _ESTIMATES.items()
        if name in results.estimates
    ]
    headings = ["once all reports are in", "projected\n(95% interval)", "in the\nbacktest"]
    currency = "".join(f", in {each}" for each in results.data.currencies)
    money = f"Sums are for this period{currency}, if an alert on a fraud stops it."
    return TextTable(headings, rows, note=money * ("lost" in results.estimates)) if rows else None


def inputs(results: MonitorResult) -> TextTable | None:
    moved = [each for each in results.inputs if each.moved]
    rows = [
        [each.column, each.values, percent(each.share), percent(each.training_share), figure(each.psi)]
        for each in moved[:MOST_INPUTS]
    ]
    note = f"And {len(moved) - MOST_INPUTS} more; results.json has all." * (len(moved) > MOST_INPUTS)
    return (
        TextTable(["input that moved", "where it is", "now", "in training", "PSI"], rows, left=2, note=note)
        if rows
        else None
    )


def inputs_sentence(results: MonitorResult) -> str:
    moved = sum(each.moved for each in results.inputs)
    if not results.inputs:
        return "No input was checked."
    return f"{moved or 'None'} of the {plural(len(results.inputs), 'input')} checked moved since training."


def charts(results: MonitorResult) -> Iterator[Chart]:
    days, x = results.days, [instant(each.day, results) for each in results.days]
    data = [bars("alerts", x, [each.alerts for each in days], BLUE)]
    if results.alerts.expected is not None:
        data.append(line("expected", x, [each.expected_alerts for each in days], LEVEL_PEN))
    yield Chart("alerts", "Alerts each day", data, time_axis(results), axis("Alerts", rangemode="tozero"))
    if results.reports:
        data = [
            line("reported", x, list(accumulate(each.reports for each in days)), Pen(VERMILION)),
            line("due by now", x, list(accumulate(each.due for each in days)), LEVEL_PEN),
        ]
        note = "A running total, by the date of the payment. Where reports climb away, more fraud got past."
        y = axis("Fraud reports", rangemode="tozero")
        yield Chart("reports", "Reports on payments that raised no alert", data, time_axis(results), y, note)
