"""The tables that `grpotop samples --trends` prints."""

from collections.abc import Mapping

from msgspec import Struct

from grpotop.model.run import Run
from grpotop.model.sample import Phrase, Trends, advantage_text
from grpotop.model.series import Series
from grpotop.tables import TableColumn, format_table


class _ShareRow(Struct, frozen=True):
    """The share of a run's completions that match a pattern, at one step."""

    run: Run
    step: int
    share: float


def shares_table(shares_by_run: Mapping[Run, Series]) -> str:
    rows = []
    for run, shares in shares_by_run.items():
        for step, share in zip(shares.steps.tolist(), shares.values.tolist(), strict=True):
            rows.append(_ShareRow(run, step, share))
    columns: list[TableColumn[_ShareRow]] = [
        TableColumn("RUN", lambda row: row.run.name),
        TableColumn("STEP", lambda row: str(row.step)),
        TableColumn("SHARE", lambda row: f"{row.share:.1%}"),
    ]
    return format_table(columns, rows)


def phrases_table(trends: Trends) -> str:
    if not trends.phrases:
        return trends.why_no_phrases
    columns: list[TableColumn[Phrase]] = [
        TableColumn("PHRASE", lambda phrase: phrase.text),
        TableColumn("BEFORE", lambda phrase: f"{phrase.share_before:.0%}"),
        TableColumn("AFTER", lambda phrase: f"{phrase.share_after:.0%}"),
        TableColumn("FROM STEP", lambda phrase: str(phrase.onset_step)),
        TableColumn("ADVANTAGE", lambda phrase: advantage_text(phrase.advantage)),
    ]
    return format_table(columns, trends.phrases)
