"""The labelled series of this folder, as runs."""

import sys
from pathlib import Path

from msgspec.structs import replace

from grpotop.model.run import Checkpoint
from grpotop.model.terms import Role
from tests.support import load_one

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FOLDER = Path(__file__).parent
LABELS = tomllib.loads((FOLDER / "labels.toml").read_text("utf-8"))
TEXT_CURVES = {
    Role.REPETITION: "samples/repeated_text",
    Role.TOKEN_SOUP: "samples/token_soup",
    Role.OTHER_SCRIPT: "samples/other_script",
}


def labelled_run(name):
    """Load a series with its settings. Curves of its completions get the roles that they would have had."""
    run = load_one(FOLDER / f"{name}.csv")
    text_roles = {role: metric for role, metric in TEXT_CURVES.items() if metric in run.metrics}
    roles = replace(run.roles, names={**run.roles.names, **text_roles})
    label = LABELS[name]
    checkpoints = tuple(
        Checkpoint(int(step), Path(f"checkpoint-{step}"), settings=settings)
        for step, settings in label.get("checkpoints", {}).items()
    )
    return replace(run, roles=roles, settings=label.get("settings", {}), checkpoints=checkpoints or None)
