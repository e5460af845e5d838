"""The JSON that `samples` prints."""

import sys
from collections.abc import Iterable, Mapping

import orjson

from grpotop.commands.json_output.runs import run_json
from grpotop.commands.json_output.values import (
    JsonObject,
    extra_json,
    utf8,
)
from grpotop.model.run import Run
from grpotop.model.sample import Phrase, Sample
from grpotop.model.series import Series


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
        "extra": {utf8(name): extra_json(value) for name, value in sample.extras.items()},
    }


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
