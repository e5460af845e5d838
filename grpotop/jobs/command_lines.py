"""What a process's command line says: whether it trains, and where it writes."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from grpotop.interpret.vocabulary import LAUNCHERS, names_a_training_program, program_words
from grpotop.model.job import JobKind
from grpotop.trainers.recognition import PROGRAMS
from grpotop.trainers.record import Knob
from grpotop.trainers.settings import names_of

_TORCHRUN = "torchrun"
_LAUNCHER_MODULES = ("torch.distributed.", "accelerate.", "deepspeed.")
_RAY_WORKER = "ray::"
# How the first word of a Python process may begin. torch renames its processes to `pt_main_thread`.
_PYTHON_PROGRAMS = ("python", "pt_main_thread", _RAY_WORKER, *LAUNCHERS, *PROGRAMS)
_WATCHERS = frozenset(
    {"grpotop", "tensorboard", "pytest", "py.test", "wandb", "mlflow", "ipykernel_launcher"}
)

# These are matched against whole words, so that "preserve" does not count as "serve".
_TRAINING_VERBS = frozenset({"train", "finetune", "pretrain"})
_NON_TRAINING_VERB = re.compile(
    r"serv(?:e|er|ing)|eval(?:uate|uation)?|infer(?:ence)?|generat(?:e|ion)|plots?|merger?|convert|export"
    r"|push|upload|download|sync|analy[sz](?:e|is)|prepare|preprocess|make|monitor|watch|notify|compare"
    r"|summari[sz]e"
)

_OUTPUT_SETTINGS = frozenset(name.rpartition(".")[2] for name in names_of(Knob.OUTPUT_FOLDER))
# Any script may have these options, so they count only for a process that says it trains.
_COMMON_OUTPUT_OPTIONS = frozenset({"out", "out_dir", "log_path"})


def is_watcher(words: Sequence[str]) -> bool:
    """Tell whether a command is a tool that opens logs without training, such as TensorBoard or pytest."""
    program_and_module = words[:3]  # As in `python -m pytest`.
    return any(os.path.basename(word) in _WATCHERS for word in program_and_module)


def job_kind(words: Sequence[str]) -> JobKind | None:
    """Classify a command line as a trainer or a possible trainer. Return None if it cannot be training."""
    if not _is_python(words) or _is_multiprocessing_child(words):
        return None
    if words[0].startswith(_RAY_WORKER):  # Its title is only the method that it is running.
        return JobKind.POSSIBLE_TRAINER

    names = _program_names(words)
    for name in names:
        # The first verb decides, so `train_and_eval.py` trains and `eval_grpo.py` does not.
        words_before: list[str] = []
        for word in program_words(name):
            if word in _TRAINING_VERBS:
                return JobKind.TRAINER
            if _NON_TRAINING_VERB.fullmatch(word):
                may_train_too = any(map(_suggests_training, words_before))  # As `grpo_with_eval.py` may.
                return JobKind.POSSIBLE_TRAINER if may_train_too else None
            words_before.append(word)

    config_names = [Path(word).stem for word in words if word.endswith((".yaml", ".yml"))]
    if any(map(_suggests_training, [*names, *config_names])):
        return JobKind.TRAINER
    return JobKind.POSSIBLE_TRAINER


def script_name(words: Sequence[str]) -> str | None:
    """Name the script or module that a command runs, or return None for a bare interpreter or shell."""
    names = _program_names(words)
    if len(names) < 2:
        return None
    return names[-1]


def output_folder(words: Sequence[str], working_folder: Path, kind: JobKind) -> Path | None:
    """Find the output folder that a command line names, as in `--output_dir out`."""
    options = list(_options(words))
    # Hydra writes a setting with its section, as `trainer.default_local_dir`.
    folders = [value for name, value in options if name.rpartition(".")[2] in _OUTPUT_SETTINGS]
    if kind is JobKind.TRAINER:
        folders += [value for name, value in options if name in _COMMON_OUTPUT_OPTIONS]
    if not folders:
        return None
    return Path(os.path.realpath(working_folder / os.path.expanduser(folders[0])))


def _is_python(words: Sequence[str]) -> bool:
    return bool(words) and os.path.basename(words[0]).lower().startswith(_PYTHON_PROGRAMS)


def _is_multiprocessing_child(words: Sequence[str]) -> bool:
    """Recognise `python -c "from multiprocessing..."`, which may have one flag before the `-c`."""
    return any("multiprocessing" in word for word in words[1:4])


def _suggests_training(name: str) -> bool:
    return names_a_training_program(name) or any(word in LAUNCHERS for word in program_words(name))


def _program_names(words: Sequence[str]) -> list[str]:
    """List the names of a command's program, launchers and script, without options or their values.

    For `accelerate launch --num_processes 8 grpo.py --beta 0`, they are "accelerate", "launch" and "grpo.py".
    """
    names: list[str] = []
    for previous, word in zip(["", *words], words, strict=False):
        if word == "-c":
            break
        is_module = previous in ("-m", "--module")
        if is_module and word.startswith(_LAUNCHER_MODULES):
            names.append(_TORCHRUN)  # One launcher stands for all, since only the script after it matters.
        elif is_module or word.endswith(".py"):
            names.append(os.path.basename(word))
            break
        elif not _is_option_or_value(previous, word):
            names.append(os.path.basename(word))
    return names


def _is_option_or_value(previous: str, word: str) -> bool:
    return word.startswith("-") or previous.startswith("--") or "=" in word


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each `--name value` and `name=value`, with `_` for `-` in the name."""
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, equals_sign, value = word.partition("=")
        if not equals_sign and name.startswith("--"):
            value = following
        if value:
            yield name.removeprefix("--").replace("-", "_"), value
