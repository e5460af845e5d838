"""What a process's command line says: whether it trains, and where it writes."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from grpotop.model.job import JobKind
from grpotop.trainers.recognition import PROGRAMS
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import names_of

_ANY_LAUNCHER = "torchrun"  # It stands for a launcher's module too.
_LAUNCHERS = (_ANY_LAUNCHER, "accelerate", "deepspeed", *PROGRAMS)
_INTERPRETER = re.compile("|".join(("python", "pt_main_thread", "ray::", *_LAUNCHERS)))
_LAUNCHER_MODULE = re.compile(r"torch\.distributed\.|accelerate\.|deepspeed\.")
_WATCHERS = frozenset(
    {"grpotop", "tensorboard", "pytest", "py.test", "wandb", "mlflow", "ipykernel_launcher"}
)
# Only whole words count, so that "preserve" does not serve.
_TRAINS = frozenset({"train", "finetune", "pretrain"})
_OF_TRAINING = re.compile(
    "|".join((r"train\w*|finetun\w+|\w*grpo|grpo(?!top)\w+|ppo|dapo|rloo|rlhf|sft", *_LAUNCHERS))
)
_DOES_OTHER_WORK = re.compile(
    r"serv(?:e|er|ing)|eval(?:uate|uation)?|infer(?:ence)?|generat(?:e|ion)|plots?|merger?|convert|export|push|upload"
    r"|download|sync|analy[sz](?:e|is)|prepare|preprocess|make|monitor|watch|notify|compare|summari[sz]e"
)
_OUTPUT_NAMES = "|".join(
    name.rpartition(".")[2].replace("_", "[_-]") for name in names_of(Knob.OUTPUT_FOLDER)
)
_OUTPUT_OPTION = re.compile(rf"(?:--)?(?:[+\w.]*\.)?(?:{_OUTPUT_NAMES})")
_LOOSE_OUTPUT_OPTION = re.compile(r"(?:--)?(?:out|out[_-]dir|log_path)")  # Any script may have these.


def is_watcher(words: Sequence[str]) -> bool:
    return not _WATCHERS.isdisjoint(map(os.path.basename, words[:3]))


def job_kind(words: Sequence[str]) -> JobKind | None:
    """None for a process that cannot be a trainer. The first verb decides, as in `train_and_eval.py`."""
    if (
        not words
        or not _INTERPRETER.match(os.path.basename(words[0]).lower())
        or "multiprocessing" in " ".join(words[1:4])
    ):
        return None
    if words[0].startswith("ray::"):  # A worker is named for whichever method it is in.
        return JobKind.POSSIBLE_TRAINER
    is_of_training = is_own_word = False
    for name in _program_names(words):
        is_own_word = False
        for word in re.findall("[a-z]+", name.lower()):
            if word in _TRAINS:
                return JobKind.TRAINER
            if _DOES_OTHER_WORK.fullmatch(word):
                return JobKind.POSSIBLE_TRAINER if is_own_word else None  # As in `grpo_with_eval.py`.
            if _OF_TRAINING.fullmatch(word):
                is_of_training = is_own_word = True
    configs = (
        word
        for name in words
        if name.endswith((".yaml", ".yml"))
        for word in re.findall("[a-z]+", Path(name).stem)
    )
    return (
        JobKind.TRAINER
        if is_of_training or any(map(_OF_TRAINING.fullmatch, configs))
        else JobKind.POSSIBLE_TRAINER
    )


def output_folder(words: Sequence[str], working_folder: Path, kind: JobKind) -> Path | None:
    for names in (_OUTPUT_OPTION, _LOOSE_OUTPUT_OPTION) if kind is JobKind.TRAINER else (_OUTPUT_OPTION,):
        for word, following in zip(words, [*words[1:], ""], strict=True):
            option, equals, value = word.partition("=")
            if not equals and option.startswith("--"):
                value = following
            if value and names.fullmatch(option):
                return Path(os.path.realpath(working_folder / os.path.expanduser(value)))
    return None


def _program_names(words: Sequence[str]) -> Iterator[str]:
    """The launchers, their subcommands, and then the script or module. Never the value of an option."""
    for before, word in zip(["", *words], words, strict=False):
        name = os.path.basename(word)
        if word == "-c":
            return
        if name.endswith(".py") or (before in ("-m", "--module") and not _LAUNCHER_MODULE.match(word)):
            yield name
            return
        if before == "-m" or not (word.startswith("-") or before.startswith("--") or "=" in word):
            yield name if before != "-m" else _ANY_LAUNCHER
