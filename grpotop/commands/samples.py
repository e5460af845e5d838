"""`grpotop samples`, which prints completions, what changed in them, or what their reward pays for."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from itertools import starmap

from msgspec import Struct

from grpotop.commands.arguments import StepOption, add_json_flag, add_paths, parse_steps
from grpotop.commands.audit_report import audit_json, audit_report
from grpotop.commands.json_output.runs import print_json
from grpotop.commands.json_output.samples import matches_json, phrases_json, sample_json, stream_samples_json
from grpotop.commands.loading import loaded_monitor
from grpotop.commands.trends_report import phrases_table, shares_table
from grpotop.errors import UsageError, warn
from grpotop.formatting import number, printable
from grpotop.model.audit import Audit
from grpotop.model.run import Run
from grpotop.model.sample import Sample, SampleSummary, StudyRequest, Trends
from grpotop.monitor import Monitor
from grpotop.samples.caveats import coverage_text, how_to_get_samples
from grpotop.samples.patterns import Pattern, compiled
from grpotop.samples.query import SampleQuery
from grpotop.samples.reading.extras import extra_text

# The columns of this many samples of a step show which names a condition may use. It is our own choice.
_EXAMPLES_PER_STEP = 2000


_ALL_STEPS = StepOption()
_NO_SAMPLES_AT_STEPS = "no samples could be read at those steps"


class _SampleSelection(Struct, frozen=True):
    """Which samples to print."""

    steps: StepOption
    pattern: Pattern | None
    query: SampleQuery

    def accepts(self, sample: Sample, step: int) -> bool:
        has_pattern = self.pattern is None or self.pattern.occurs_in(sample.completion)
        return has_pattern and self.query.accepts(sample, step)


def add_arguments(parser: ArgumentParser) -> None:
    add_paths(parser)
    add_json_flag(parser)
    parser.add_argument(
        "--step", type=parse_steps, default=_ALL_STEPS, metavar="A[:B]", help="only these steps"
    )
    parser.add_argument("--match", metavar="REGEX", help="only completions with this, in any letter case")
    parser.add_argument(
        "--where",
        metavar="QUERY",
        help="only samples that meet these conditions, as in 'accuracy=0 advantage>0'",
    )
    reports = parser.add_mutually_exclusive_group()
    reports.add_argument(
        "--trends", action="store_true", help="print what changed; with --match, its share at each step"
    )
    reports.add_argument("--audit", action="store_true", help="print what the reward really pays for")


def run(options: Namespace) -> int:
    # A bad pattern is refused before any file is read.
    pattern = None if options.match is None else compiled(options.match)
    if options.where is not None and (options.trends or options.audit):
        raise UsageError("--where picks samples to print, so it does not go with --trends or --audit")
    if options.audit and pattern is not None:
        raise UsageError("--audit counts every sample, so it does not go with --match")
    with loaded_monitor(options.paths) as monitor:
        if options.audit:
            _print_audits(monitor, options.step, as_json=options.json)
        elif not options.trends:
            selection = _SampleSelection(options.step, pattern, SampleQuery.parse(options.where or ""))
            _print_samples(monitor, selection, as_json=options.json)
        elif pattern is None:
            _print_phrases(monitor, options.step, as_json=options.json)
        else:
            _print_shares(monitor, options.step, options.match, as_json=options.json)
    return 0


def _study_dumps(monitor: Monitor, request: StudyRequest) -> dict[Run, SampleSummary]:
    """Analyse every run's dumps, and return the summary of each run that has samples.

    Raise `UsageError` if no run has any.
    """
    runs = monitor.load_samples([run.key for run in monitor.snapshot.runs], request).runs
    summaries = {run: run.samples for run in runs if run.samples and run.samples.steps}
    if summaries:
        return summaries
    first_run = runs[0]
    if first_run.samples and first_run.samples.trouble:
        raise UsageError(first_run.samples.trouble)
    raise UsageError(how_to_get_samples(first_run))


def _warn_of_unread_dumps(summaries: Mapping[Run, SampleSummary]) -> None:
    for run, summary in summaries.items():
        if summary.trouble:
            warn(f"{run.name}: left out {summary.trouble}")


def _print_audits(monitor: Monitor, steps: StepOption, *, as_json: bool) -> None:
    summaries = _study_dumps(monitor, StudyRequest(with_texts=False))
    _warn_of_unread_dumps(summaries)
    first, last = steps.bounds
    audits = {}
    for run, summary in summaries.items():
        by_step = summary.audit.by_step
        audits[run] = Audit({step: by_step[step] for step in by_step if first <= step <= last})
    if not any(audit.by_step for audit in audits.values()):
        raise UsageError(_NO_SAMPLES_AT_STEPS)
    if as_json:
        print_json(audit_json(run, audit) for run, audit in audits.items())
    else:
        print("\n\n".join(audit_report(run, audit) for run, audit in audits.items() if audit.by_step))


def _check_query(monitor: Monitor, summaries: Mapping[Run, SampleSummary], query: SampleQuery) -> None:
    """Raise `UsageError` if a condition makes no sense for the first and the last step of any run."""
    if not query.conditions:
        return
    examples: list[Sample] = []
    for run, summary in summaries.items():
        for step in {summary.steps[0], summary.steps[-1]}:
            for page in monitor.sample_pages(run, step, step):
                examples += page.samples[:_EXAMPLES_PER_STEP]
    mistake = query.mistake(examples) if examples else None
    if mistake:
        raise UsageError(mistake)


def _print_samples(monitor: Monitor, selection: _SampleSelection, *, as_json: bool) -> None:
    """Print the completions as they are read, so that memory does not grow with the dumps."""
    runs = _study_dumps(monitor, StudyRequest(counts_only=True))
    _check_query(monitor, runs, selection.query)
    samples_by_run = {run: _read_samples(monitor, run, selection) for run in runs}
    if as_json:
        stream_samples_json({run: starmap(sample_json, samples) for run, samples in samples_by_run.items()})
        return
    for run, samples in samples_by_run.items():
        for step, sample in samples:
            _print_sample(run, step, sample)


def _read_samples(monitor: Monitor, run: Run, selection: _SampleSelection) -> Iterator[tuple[int, Sample]]:
    """Yield each sample that matches, with its step. Only one step is in memory at a time."""
    has_pages = False
    for page in monitor.sample_pages(run, selection.steps.first, selection.steps.last):
        has_pages = True
        warning = page.trouble or page.caveat
        if warning:
            warn(f"{run.name}: {warning}")
        for sample in page.samples:
            if selection.accepts(sample, page.step or 0):
                yield page.step or 0, sample
    if not has_pages:
        warn(f"{run.name}: no samples were written at those steps")


def _print_sample(run: Run, step: int, sample: Sample) -> None:
    print(printable(f"── {run.name}, step {step}: {_scores_text(sample)}"))
    _print_labelled("prompt", sample.prompt)
    _print_labelled("truth", sample.ground_truth or "")
    extras = [f"{name}={extra_text(value)}" for name, value in sample.extras.items()]
    _print_labelled("extra", "  ".join(extras))
    _print_labelled("completion", sample.completion)


def _scores_text(sample: Sample) -> str:
    scores = {"reward": sample.reward, **sample.rewards, "advantage": sample.advantage}
    texts = []
    for name, score in scores.items():
        if score is not None and not math.isnan(score):
            texts.append(f"{name} {number(score)}")
    return ", ".join(texts)


def _print_labelled(label: str, text: str) -> None:
    """Print an indented text, with the label beside its first line."""
    for line in text.splitlines():
        print(f"{label:>10}  {printable(line)}")
        label = ""


def _print_shares(monitor: Monitor, steps: StepOption, pattern: str, *, as_json: bool) -> None:
    """Print the share of completions that match a pattern, at each step."""
    summaries = _study_dumps(monitor, StudyRequest(patterns=(pattern,), counts_only=True))
    _warn_of_unread_dumps(summaries)
    shares_by_run = {
        run: summary.counts[pattern].shares.between(*steps.bounds) for run, summary in summaries.items()
    }
    if as_json:
        print_json(matches_json(run, shares) for run, shares in shares_by_run.items())
    else:
        print(shares_table(shares_by_run))


def _print_phrases(monitor: Monitor, steps: StepOption, *, as_json: bool) -> None:
    """Print the phrases whose share of the completions rose or fell."""
    bounds = None if steps == _ALL_STEPS else steps.bounds
    summaries = _study_dumps(monitor, StudyRequest(steps=bounds, is_bounded=True))
    _warn_of_unread_dumps(summaries)
    first, last = steps.bounds
    if not any(first <= step <= last for summary in summaries.values() for step in summary.steps):
        raise UsageError(_NO_SAMPLES_AT_STEPS)
    if as_json:
        print_json(
            phrases_json(run, _trends(summary).phrases, is_sampled=summary.is_sampled)
            for run, summary in summaries.items()
        )
        return
    for run, summary in summaries.items():
        print(printable(f"{run.name}: {coverage_text(summary)}"))
        print(phrases_table(_trends(summary)))


def _trends(summary: SampleSummary) -> Trends:
    """Return the trends of the range in `--step` if there is one, or else of the whole run."""
    return summary.trends_in_range or summary.trends
