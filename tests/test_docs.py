"""The docs list what the code has."""

import re
from pathlib import Path

from grpotop.config import ROLE_NAMES, config_path, load_config
from grpotop.tui.app import Grpotop
from grpotop.tui.pages import PAGES
from tests.support import write

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text("utf-8")


def test_the_documented_keys_are_the_bound_ones():
    documented = re.findall(r"^\| `([^`]+)` \| (.+) \|$", page("docs/keys.md"), re.MULTILINE)
    assert documented == [(row.label, row.text) for rows in Grpotop.help_sections().values() for row in rows]


def test_every_role_and_view_is_documented():
    assert set(ROLE_NAMES) <= set(re.findall(r"`(\w+)`", page("docs/configuration.md")))
    pages = re.findall(r"^\| (\d) \| `(\w+)` \|", page("docs/keys.md"), re.MULTILINE)
    assert pages == [(one.key, one.name) for one in PAGES]


def test_the_example_configuration_loads():
    write(
        config_path(), re.search(r"```toml\n(.*?)```", page("docs/configuration.md"), re.DOTALL)[1].encode()
    )
    assert ("reward", "my/score") in load_config().roles


def test_ci_runs_the_readmes_test_command():
    [command] = re.findall(r"^.*bin/pytest$", page("README.md"), re.MULTILINE)
    assert command in page(".ci/run")


def test_the_architecture_names_every_package():
    packages = re.findall(r'^    "grpotop\.([\w.]+)",$', page("pyproject.toml"), re.MULTILINE)
    assert [
        name for name in packages if f"`{name.replace('.', '/')}/`" not in page("docs/architecture.md")
    ] == []


def test_every_link_leads_somewhere():
    for source in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        prose = re.sub(r"(?s)```.*?```", "", source.read_text("utf-8"))
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            path = source.parent / target if target else source
            assert path.exists(), target
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-").replace("`", "") for heading in headings]
