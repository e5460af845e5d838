"""`grpotop samples`"""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence

import orjson

from grpotop.commands.loading import loaded_monitor
from grpotop.commands.output import describe, encodable, print_json, print_table
from grpotop.errors import UsageError, warn
from grpotop.formatting import number, printable
from grpotop.model.run import Run
from grpotop.model.sample import Phrase, Sample, SampleSummary, StudyRequest
from grpotop.model.series import Series
from grpotop.monitor import Monitor
from grpotop.samples.patterns import Pattern, compiled
from grpotop.samples.step import coverage_text, how_to_get_samples

Steps = tuple[int | None, int | None]
_Found = Iterator[tuple[int, Sample]]


def samples(paths: Sequence[str], steps: Steps, pattern: str | None, *, as_json: bool) -> int:
    """A step at a time, so that memory does not grow with the dumps."""
    wanted = compiled(pattern) if pattern is not None else None
    with loaded_monitor(paths) as monitor:
        runs = _with_dumps(monitor, StudyRequest(counts_only=True))
        if as_json:
            _print_samples_as_json((run, _found(monitor, run, steps, wanted)) for run in runs)
        else:
            for run in runs:
                for step, sample in _found(monitor, run, steps, wanted):
                    _print_sample(f"{run.name}, step {step}", sample)
    return 0


def trends(paths: Sequence[str], steps: Steps, pattern: str | None, *, as_json: bool) -> int:
    first, last = steps[0] or 0, sys.maxsize - 1 if steps[1] is None else steps[1]
    request = StudyRequest(steps=(first, last) if steps != (None, None) else None, is_bounded=True)
    if pattern is not None:
        compiled(pattern)
        request = StudyRequest(patterns=(pattern,), counts_only=True)
    with loaded_monitor(paths) as monitor:
        summaries = {run: run.samples for run in _with_dumps(monitor, request) if run.samples}
        for run, summary in summaries.items():
            if summary.trouble:
                _warn(run, f"left out {summary.trouble}")
        if pattern is not None:
            shares = {run: one.counts[pattern].shares.between(first, last) for run, one in summaries.items()}
            _print_shares(shares, as_json=as_json)
        elif as_json:
            print_json({**describe(run), **_trends_as_json(summary)} for run, summary in summaries.items())
        else:
            for run, summary in summaries.items():
                _print_phrases(run, summary)
    return 0


def _with_dumps(monitor: Monitor, request: StudyRequest) -> list[Run]:
    runs = monitor.load_samples([run.key for run in monitor.snapshot.runs], request).runs
    if found := [run for run in runs if run.samples and run.samples.steps]:
        return found
    raise UsageError((runs[0].samples and runs[0].samples.trouble) or how_to_get_samples(runs[0]))


def _found(monitor: Monitor, run: Run, steps: Steps, pattern: Pattern | None) -> _Found:
    page = None
    for page in monitor.sample_pages(run, *steps):
        if warning := page.trouble or page.caveat:
            _warn(run, warning)
        yield from (
            (page.step or 0, one) for one in page.samples if not pattern or pattern.occurs_in(one.completion)
        )
    if not page:
        _warn(run, "no samples were written at those steps")


def _warn(run: Run, text: str) -> None:
    warn(f"{run.name}: {text}")


def _print_samples_as_json(runs: Iterable[tuple[Run, _Found]]) -> None:
    write = sys.stdout.buffer.write
    write(b'{"runs":[')
    for index, (run, found) in enumerate(runs):
        write((b"," if index else b"") + orjson.dumps(describe(run))[:-1] + b',"samples":[')
        for position, (step, sample) in enumerate(found):
            write((b"," if position else b"") + orjson.dumps(_sample_as_json(step, sample)))
        write(b"]}")
    write(b"]}\n")


def _sample_as_json(step: int, sample: Sample) -> dict[str, object]:
    """A score that is not finite becomes null."""
    return {
        "step": step,
        "prompt": encodable(sample.prompt),
        "completion": encodable(sample.completion),
        "reward": sample.reward,
        "rewards": {encodable(name): value for name, value in sample.rewards.items()},
        "advantage": sample.advantage,
        "ground_truth": sample.ground_truth and encodable(sample.ground_truth),
    }


def _print_sample(place: str, sample: Sample) -> None:
    scores = {"reward": sample.reward, **sample.rewards, "advantage": sample.advantage}
    known = (
        f"{name} {number(value)}"
        for name, value in scores.items()
        if value is not None and not math.isnan(value)
    )
    print(printable(f"── {place}: {', '.join(known)}"))
    for label, text in (
        ("prompt", sample.prompt),
        ("truth", sample.ground_truth),
        ("completion", sample.completion),
    ):
        for line in (text or "").splitlines():
            print(f"{label:>10}  {printable(line)}")
            label = ""


def _print_shares(shares: dict[Run, Series], *, as_json: bool) -> None:
    if as_json:
        print_json(
            {**describe(run), "matches": {"steps": one.steps.tolist(), "shares": one.values.tolist()}}
            for run, one in shares.items()
        )
        return
    rows = (
        (printable(run.name), str(step), f"{share:.1%}")
        for run, series in shares.items()
        for step, share in zip(series.steps.tolist(), series.values.tolist(), strict=True)
    )
    print_table([("RUN", "STEP", "SHARE"), *rows])


def _phrases(summary: SampleSummary) -> tuple[Phrase, ...]:
    return (summary.trends_in_range or summary.trends).phrases


def _trends_as_json(summary: SampleSummary) -> dict[str, object]:
    phrases = [
        {
            "text": encodable(one.text),
            "share_before": one.share_before,
            "share_after": one.share_after,
            "onset_step": one.onset_step,
            "advantage": one.advantage,
            "pattern": encodable(one.pattern),
        }
        for one in _phrases(summary)
    ]
    return {"phrases": phrases, "sampled": summary.is_sampled}


def _print_phrases(run: Run, summary: SampleSummary) -> None:
    print(printable(f"{run.name}: {coverage_text(summary)}"))
    rows = [
        (
            printable(one.text),
            f"{one.share_before:.0%}",
            f"{one.share_after:.0%}",
            str(one.onset_step),
            "" if one.advantage is None else f"{one.advantage:+.1f}",
        )
        for one in _phrases(summary)
    ]
    if rows:
        print_table([("PHRASE", "BEFORE", "AFTER", "FROM STEP", "ADVANTAGE"), *rows])
    else:
        print("No phrase changed its share by more than noise and the length of the texts explain.")
