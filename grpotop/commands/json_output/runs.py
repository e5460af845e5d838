"""Prints a command's result, and describes a run with the keys that every command gives."""

import sys
import time
from collections.abc import Iterable, Mapping

import orjson

from grpotop.analysis.trend import summarise
from grpotop.commands.json_output.values import (
    JsonObject,
    setting_json,
    spell_non_finite,
    spelled_out,
    utf8,
)
from grpotop.model.ending import Ending
from grpotop.model.job import SlurmStatus
from grpotop.model.run import Run
from grpotop.model.series import Series
from grpotop.model.snapshot import Snapshot
from grpotop.model.terms import Role


def print_json(runs: Iterable[JsonObject], **other_keys: object) -> None:
    """Print a command's result as a JSON object on one line, with the runs under `runs`."""
    document = {"runs": list(runs), **other_keys}
    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")


def run_json(run: Run) -> JsonObject:
    """Describe a run with the keys that every command gives."""
    roles = run.roles
    return {
        "name": utf8(run.name),
        "path": utf8(run.path),
        "state": run.progress.state.value,
        "step": run.progress.step,
        "max_steps": run.progress.max_steps,
        "steps_inferred": run.steps_inferred,
        "sources": [utf8(source.path) for source in run.sources],
        "problems": [utf8(problem) for problem in run.problems],
        "restarts": run.restarts,
        "trainer": roles.trainer,
        "roles": {role.name.lower(): utf8(metric) for role, metric in roles.names.items()},
        "components": {utf8(name): utf8(metric) for name, metric in roles.components.items()},
        "guessed": sorted(map(utf8, roles.guessed)),
        "ending": _ending_json(run.ending),
        "slurm": _slurm_json(run.slurm),
        "eta_seconds": run.eta_seconds,
        "summary": {role.name.lower(): _summary_json(run, metric) for role, metric in roles.names.items()},
        "settings": {utf8(name): setting_json(value) for name, value in run.settings.items()},
        "note": utf8(run.note) or None,
        "hidden": run.is_hidden,
    }


def _summary_json(run: Run, metric: str) -> JsonObject:
    summary = summarise(run.metrics[metric], is_evaluation=run.roles.role_of(metric) is Role.EVAL_REWARD)
    recent = None if summary.recent is None else spelled_out(summary.recent)
    return {"metric": utf8(metric), "first": summary.first, "recent": recent, "trend": summary.trend}


def _ending_json(ending: Ending | None) -> JsonObject | None:
    if ending is None:
        return None
    return {
        "cause": ending.cause.value,
        "evidence": ending.evidence,
        "source": utf8(ending.source) if ending.source else None,
        "line": ending.line,
        "advice": utf8(ending.advice),
        "summary": ending.summary,
        "frame": ending.frame,
    }


def _slurm_json(slurm: SlurmStatus | None) -> JsonObject | None:
    if slurm is None:
        return None
    return {
        "id": slurm.id,
        "state": slurm.state,
        "node": slurm.node,
        "seconds_left": slurm.seconds_left(time.time()),
    }


def unread_json(snapshot: Snapshot) -> list[JsonObject]:
    return [{"path": utf8(file.path), "reason": utf8(file.reason)} for file in snapshot.unread]


def metrics_json(run: Run, metrics: Mapping[str, Series]) -> JsonObject:
    """Describe a run and every value of some of its metrics, for `export`."""
    by_name = {}
    for name, series in metrics.items():
        by_name[utf8(name)] = {"steps": series.steps, "values": spell_non_finite(series.values)}
    return {**run_json(run), "metrics": by_name}
