"""What a run's trainer calls each setting that advice can name, and whether it is in use."""

from string import Template

from grpotop.interpret.trainer import trainer_of
from grpotop.model.run import Run
from grpotop.model.terms import Setting
from grpotop.trainers.record import Knob, stored_name
from grpotop.trainers.settings import names_of


def name_of(run: Run, knob: Knob) -> str:
    """Name a knob as the run's trainer does, or else in plain words."""
    return _own_names(run).get(knob, knob.value)


def setting_name(run: Run, knob: Knob) -> str:
    """Name the setting that holds a knob's value in this run's logs, or else the knob itself."""
    recorded = (name for name in names_of(knob, trainer_of(run)) if name in run.settings)
    return next(recorded, name_of(run, knob))


def in_own_words(advice: str, run: Run) -> str:
    """Replace each placeholder such as `$LEARNING_RATE` with what the run's trainer calls that knob."""
    return Template(advice).substitute({knob.name: name_of(run, knob) for knob in Knob})


def own_setting(run: Run, knob: Knob) -> Setting | None:
    """Return a knob's value under the name that this run's trainer uses, or None if it is not recorded.

    No other name for the knob is tried.
    """
    option = _own_names(run).get(knob)
    if not option:
        return None
    return run.settings.get(stored_name(option))


def is_on(run: Run, knob: Knob) -> bool:
    """Tell whether an on/off knob is on.

    The setting decides if it is recorded. Otherwise the knob is on if the run logs a metric that implies it,
    or if the trainer turns it on by default.
    """
    value = own_setting(run, knob)
    if value is not None:
        return bool(value)
    trainer = trainer_of(run)
    for metric, implied_knob in trainer.implied_by.items():
        if implied_knob is knob and (metric in run.metrics or run.roles.role_of(metric)):
            return True
    return knob in trainer.on_by_default


def _own_names(run: Run) -> dict[Knob, str]:
    """Return the trainer's name for each knob, including names that depend on settings or metrics."""
    trainer = trainer_of(run)
    names = dict(trainer.knobs)
    if trainer.knobs_for:
        names.update(trainer.knobs_for(run.settings))
    for metric, special_names in trainer.knobs_with.items():
        if run.roles.role_of(metric):
            names.update(special_names)
    return names
