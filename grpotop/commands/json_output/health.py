"""The JSON that `check` prints."""

from grpotop.analysis.summary import sampling_text
from grpotop.commands.json_output.runs import run_json
from grpotop.commands.json_output.values import (
    JsonObject,
    utf8,
)
from grpotop.model.diagnosis import Diagnosis
from grpotop.model.finding import Finding
from grpotop.model.run import ConsoleWarning, Run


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
