"""Most of the JSON that the commands print. Users' scripts depend on its keys, so they must stay stable."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import orjson

from grpotop.analysis.summary import sampling_text
from grpotop.analysis.trend import summarise
from grpotop.formatting import printable
from grpotop.model.diagnosis import Diagnosis
from grpotop.model.ending import Ending
from grpotop.model.finding import Finding
from grpotop.model.job import SlurmStatus
from grpotop.model.run import ConsoleWarning, Run
from grpotop.model.sample import Extra, Phrase, Sample
from grpotop.model.series import Floats, Series
from grpotop.model.snapshot import Snapshot
from grpotop.model.terms import Role, Setting

if TYPE_CHECKING:  # Only one command uses each of these modules, so the others avoid importing it.
    from grpotop.analysis.checkpoint_ranking import Ranking
    from grpotop.analysis.checkpoints import ScoredCheckpoint
    from grpotop.analysis.comparison.contests import Comparison, Contest
    from grpotop.analysis.comparison.groups import SeedGroup
    from grpotop.analysis.events import RunEvent

JsonObject = dict[str, object]

_WORDS_FOR_INFINITIES = {math.inf: "Infinity", -math.inf: "-Infinity"}


def print_json(runs: Iterable[JsonObject], **other_keys: object) -> None:
    """Print a command's result as a JSON object on one line, with the runs under `runs`."""
    document = {"runs": list(runs), **other_keys}
    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY) + b"\n")


def stream_samples_json(samples_by_run: Mapping[Run, Iterable[JsonObject]]) -> None:
    """Print each run with its `samples` as `print_json` would, but hold only one sample at a time."""
    write = sys.stdout.buffer.write
    write(b'{"runs":[')
    for run_index, (run, samples) in enumerate(samples_by_run.items()):
        if run_index > 0:
            write(b",")
        # Leave the run's object open, so that its samples can be appended as the last key.
        write(orjson.dumps(run_json(run)).removesuffix(b"}") + b',"samples":[')
        for sample_index, sample in enumerate(samples):
            if sample_index > 0:
                write(b",")
            write(orjson.dumps(sample))
        write(b"]}")
    write(b"]}\n")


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
        "settings": {utf8(name): _setting_json(value) for name, value in run.settings.items()},
        "note": utf8(run.note) or None,
        "hidden": run.is_hidden,
    }


def _summary_json(run: Run, metric: str) -> JsonObject:
    summary = summarise(run.metrics[metric], is_evaluation=run.roles.role_of(metric) is Role.EVAL_REWARD)
    recent = None if summary.recent is None else _spelled_out(summary.recent)
    return {"metric": utf8(metric), "first": summary.first, "recent": recent, "trend": summary.trend}


def _setting_json(value: Setting | None) -> object:
    if isinstance(value, tuple):
        return [_setting_json(item) for item in value]
    if isinstance(value, float):
        return _spelled_out(value)
    return None if value is None else _extra_json(value)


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


def health_json(run: Run) -> JsonObject:
    """Describe a run and what its checks found, for `check`."""
    health = run.health
    return {
        **run_json(run),
        "diagnoses": [_diagnosis_json(diagnosis) for diagnosis in health.diagnoses],
        "findings": [_finding_json(finding) for finding in health.findings],
        "passed": [kind.value for kind in health.passed],
        "skipped": {kind.value: reason for kind, reason in health.skipped.items()},
        "errors": {kind.value: error for kind, error in health.errors.items()},
        "assessed": health.unassessed is None,
        "unassessed": health.unassessed,
        "sampled": bool(sampling_text(run)),
        "normal": health.normal,
        "warnings": [_warning_json(warning) for warning in run.repeated_warnings],
    }


def _diagnosis_json(diagnosis: Diagnosis) -> JsonObject:
    return {
        "cause": diagnosis.cause.value,
        "severity": diagnosis.severity.label,
        "certainty": diagnosis.certainty.value,
        "step": diagnosis.step,
        "message": utf8(diagnosis.message),
        "evidence": [utf8(sentence) for sentence in diagnosis.evidence],
        "advice": utf8(diagnosis.advice),
        "findings": diagnosis.kinds,
    }


def _warning_json(warning: ConsoleWarning) -> JsonObject:
    return {"text": warning.text, "count": warning.count, "line": warning.line, "source": utf8(warning.path)}


def _finding_json(finding: Finding) -> JsonObject:
    return {
        "kind": finding.kind.value,
        "severity": finding.severity.label,
        "metric": finding.metric,
        "start_step": finding.start_step,
        "end_step": finding.end_step,
        "active": finding.active,
        "message": utf8(finding.message),
        "advice": utf8(finding.advice),
        "part_of": finding.part_of.value if finding.part_of else None,
        "pattern": finding.pattern,
    }


def metrics_json(run: Run, metrics: Mapping[str, Series]) -> JsonObject:
    """Describe a run and every value of some of its metrics, for `export`."""
    by_name = {}
    for name, series in metrics.items():
        by_name[utf8(name)] = {"steps": series.steps, "values": spell_non_finite(series.values)}
    return {**run_json(run), "metrics": by_name}


def spell_non_finite(values: Floats) -> Floats | list[float | str]:
    """Replace NaN and the infinities with words, since strict JSON has no such numbers."""
    if np.isfinite(values).all():
        return values
    return [_spelled_out(value) for value in values.tolist()]


def _spelled_out(value: float) -> float | str:
    return "NaN" if math.isnan(value) else _WORDS_FOR_INFINITIES.get(value, value)


def ranking_json(run: Run, ranking: Ranking) -> JsonObject:
    """Describe a run and its checkpoints, for `checkpoints`."""
    best_by = None
    if ranking.best:
        best_by = "eval" if ranking.by_validation else "reward"
    return {
        **run_json(run),
        "checkpoints": [_checkpoint_json(row, ranking) for row in ranking.rows],
        "best_by": best_by,
        "within_noise": ranking.is_within_noise,
    }


def _checkpoint_json(row: ScoredCheckpoint, ranking: Ranking) -> JsonObject:
    checkpoint = row.checkpoint
    return {
        "step": checkpoint.step,
        "path": utf8(checkpoint.path),
        "eval": row.evaluation,
        "eval_estimate": row.estimate,
        "reward": row.reward,
        "marks": ranking.marks(checkpoint),
        "stale": checkpoint.is_stale,
        "weights": checkpoint.has_weights,
    }


def groups_json(comparison: Comparison) -> list[JsonObject]:
    """Describe every group of seeds, for `compare`."""
    groups = []
    for contest in comparison.contests:
        groups += [_group_json(group, contest, comparison) for group in contest.groups]
    return groups


def _group_json(group: SeedGroup, contest: Contest, comparison: Comparison) -> JsonObject:
    alarm = group.worst_alarm
    return {
        "name": utf8(group.name),
        "settings": {utf8(name): _setting_json(group.settings.get(name)) for name in comparison.settings},
        "runs": [utf8(run.name) for run in group.runs],
        "left_out": [utf8(run.name) for run in group.left_out],
        "first_step": contest.steps.first,
        "step": contest.steps.last,
        "mean": group.mean,
        "spread": group.spread,
        "eval": group.evaluation,
        "best": group.is_first,
        "within_noise": group.is_within_noise,
        "finding": alarm.name if alarm else None,
    }


def differences_json(first: Run, second: Run) -> JsonObject:
    """Describe what differs between two runs, for `compare`."""
    from grpotop.analysis.comparison.differences import differences

    found = differences(first, second)
    settings = {
        utf8(name): [_setting_json(run.settings.get(name)) for run in (first, second)]
        for name in found.settings
    }
    diverged = [{"metric": utf8(divergence.metric), "step": divergence.step} for divergence in found.diverged]
    return {"settings": settings, "parted": diverged}


def sample_json(step: int, sample: Sample) -> JsonObject:
    """Describe one completion, for `samples`. A score that is not finite is printed as null."""
    return {
        "step": step,
        "prompt": utf8(sample.prompt),
        "completion": utf8(sample.completion),
        "reward": sample.reward,
        "rewards": {utf8(name): score for name, score in sample.rewards.items()},
        "advantage": sample.advantage,
        "ground_truth": None if sample.ground_truth is None else utf8(sample.ground_truth),
        "extra": {utf8(name): _extra_json(value) for name, value in sample.extras.items()},
    }


def _extra_json(value: Extra) -> Extra:
    """Make a value that JSON can hold. A whole number of more than 64 bits becomes text."""
    if isinstance(value, str) or (isinstance(value, int) and value.bit_length() >= 64):
        return utf8(str(value))
    return value


def matches_json(run: Run, shares: Series) -> JsonObject:
    """Describe a run and the share of its completions that match, for `samples --trends --match`."""
    return {**run_json(run), "matches": {"steps": shares.steps.tolist(), "shares": shares.values.tolist()}}


def phrases_json(run: Run, phrases: Iterable[Phrase], *, is_sampled: bool) -> JsonObject:
    """Describe a run and the phrases that rose and fell in it, for `samples --trends`."""
    return {**run_json(run), "phrases": [_phrase_json(phrase) for phrase in phrases], "sampled": is_sampled}


def _phrase_json(phrase: Phrase) -> JsonObject:
    return {
        "text": utf8(phrase.text),
        "share_before": phrase.share_before,
        "share_after": phrase.share_after,
        "onset_step": phrase.onset_step,
        "advantage": phrase.advantage,
        "pattern": utf8(phrase.pattern),
    }


def event_json_line(event: RunEvent) -> bytes:
    """Encode an event of `watch` as one line, with its newline."""
    fields = {
        "event": event.kind.value,
        "run": printable(event.run.name),
        "path": utf8(event.run.path),
        "step": event.run.progress.step,
        "message": printable(event.message),
        "severity": event.severity.label if event.severity else None,
        "kind": event.subject,
        "pid": event.pid,
        "slurm_id": event.run.slurm.id if event.run.slurm else None,
    }
    return orjson.dumps(fields) + b"\n"


def utf8(text: str | Path) -> str:
    """Escape the characters that are not valid UTF-8. File names may contain them, but JSON may not."""
    return os.fspath(text).encode(errors="backslashreplace").decode()
