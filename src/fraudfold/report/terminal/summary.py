"""A run in ten seconds of reading."""

from collections.abc import Iterator
from dataclasses import replace

from rich.console import Group, RenderableType

from fraudfold.findings import Finding
from fraudfold.report import comparisons, money, rules, sentences, tables
from fraudfold.report.format import bracketed, figure
from fraudfold.report.outcomes import expected_sentence
from fraudfold.report.terminal.console import Columns, Stack, facts, text
from fraudfold.report.text_table import TextTable
from fraudfold.report.weak_segment import weak_segment_sentence
from fraudfold.results.schema import Overview, RunResult

MOST_ROWS, MOST_RULES = 12, 30


def header(results: Overview) -> RenderableType:
    """The data, roles and plan: all that is known before fitting."""
    lines = [
        ("Data", f"{results.data.name}: {sentences.data_sentence(results)}"),
        (
            "Columns",
            "; ".join(f"{role}: {column or why}" for role, column, why in tables.roles(results).rows),
        ),
        ("Left out", sentences.left_out_sentence(results)),
        ("Plan", sentences.plan_sentence(results)),
    ]
    return Stack([facts(lines)])


def outcome(results: RunResult) -> RenderableType:
    """The candidates, the decision, what to expect of it, and the findings."""
    weights = tables.weights(results, most=MOST_ROWS)
    parts = [
        *_tables(_candidates(results), weights and _starred(weights)),
        facts(_decision(results)),
        *_tables(tables.expectations(results), money.actions(results), tables.segments(results)),
    ]
    if results.segments:
        parts.append(facts([("Segments", weak_segment_sentence(results))]))
    if results.rules:
        grids = (each(results, most=MOST_RULES) for each in (rules.figures, rules.alone, rules.beside_model))
        said: list[tuple[str, RenderableType]] = [
            ("Rules", text(rules.drop_sentence(results), "bold")),
            ("Model", rules.model_sentence(results)),
        ]
        parts += [*_tables(*grids), facts(said)]
    if study := results.study:
        parts += _tables(tables.arms(study), tables.decay(study, most=MOST_ROWS))
        shown = text(f" {sentences.shown_arm_sentence(results, study)}")
        parts.append(facts([("Study", text(study.sentence, "bold") + shown)]))
    if results.findings:
        parts.append(findings(results.findings))
    return Group(text(""), Stack(parts))


def findings(found: list[Finding]) -> RenderableType:
    """Each finding, with its remedy and code in the background."""
    lines = []
    for finding in found:
        line = text(finding.message, "yellow" if finding.level == "warning" else "")
        lines.append((finding.level.capitalize(), line + text(f" {finding.remedy} [{finding.code}]", "dim")))
    return Stack([facts(lines)])


def _tables(*grids: TextTable | None) -> Iterator[RenderableType]:
    return map(Columns, filter(None, grids))


def _starred(grid: TextTable) -> TextTable:
    """Bold does not survive a log, so a star marks the selected row."""
    rows = [[f"{'*' if at == grid.marked else ' '} {row[0]}", *row[1:]] for at, row in enumerate(grid.rows)]
    return replace(grid, rows=rows)


def _candidates(results: RunResult) -> TextTable:
    """Baselines stand apart from the candidates."""
    grid = _starred(tables.candidates(results, most=MOST_ROWS, brief=True))
    rows = list(grid.rows)
    rows.insert(len(rows) - len(results.baselines), ["baselines"])
    return replace(grid, rows=rows)


def _decision(results: RunResult) -> Iterator[tuple[str, RenderableType]]:
    heading = "Selected" if results.selection.made else "Kept"
    yield heading, text(results.selected, "bold") + text(f". {sentences.hindsight_sentence(results)}")
    yield "Training", sentences.immature_sentence(results)
    if results.comparisons:
        yield (
            "Verdict",
            f"{comparisons.verdict_sentence(results)} Judged by {comparisons.judged_by(results)}.",
        )
    for place, (_, sentence) in enumerate(comparisons.ablations(results)):
        yield "" if place else "Features", sentence
    ranking = f"Average precision {bracketed(results.estimate('average_precision'))}"
    ranking += ", which is optimistic." if sentences.optimistic(results) else "."
    if results.shuffled and (claimed := results.shuffled.average_precision) is not None:
        ranking += f" A shuffled split would have claimed {figure(claimed)}."
    yield "Ranking", ranking
    yield "Threshold", sentences.threshold_sentence(results)
    yield "Money", money.money_sentence(results)
    yield "By loss", money.expected_loss_sentence(results)
    yield "Evidence", f"{sentences.evidence_sentence(results)} {expected_sentence(results)}".strip()
