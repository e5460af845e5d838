import json
import os
import tarfile
import zipfile
from pathlib import Path

import psutil
import pytest

from grpotop.cli import main
from grpotop.demo import BUNDLE
from tests.support import write


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))
    # The machine may be a cluster's. Tests that want a squeue write their own over this one.
    (home / "bin").mkdir()
    (home / "bin/squeue").write_text("#!/bin/sh\n")
    (home / "bin/squeue").chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    for name in ("LC_ALL", "NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture(autouse=True)
def own_processes_only(monkeypatch):
    """The search for jobs sees the processes that the test started, and nothing else on the machine."""
    # psutil takes the first pid for the root of the tree, which has no parent.
    monkeypatch.setattr(psutil, "pids", lambda: [0, *(one.pid for one in psutil.Process().children(True))])


def unpack(name, folder):
    """`data/README.md` says what each archive holds."""
    with tarfile.open(Path(__file__).parent / "data" / f"{name}.tar.xz") as archive:
        for member in archive:
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """The demo's real runs, and `tiny-grpo`."""
    folder = tmp_path_factory.mktemp("samples")
    with zipfile.ZipFile(BUNDLE) as bundle:
        bundle.extractall(folder)
    return unpack("tiny-grpo", folder)


@pytest.fixture(scope="session")
def trl_runs(tmp_path_factory):
    return unpack("trl-runs", tmp_path_factory.mktemp("trl-runs"))


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    return unpack("sweep", tmp_path_factory.mktemp("sweep"))


@pytest.fixture
def causes(tmp_path):
    """A run for each cause. They are unpacked afresh, so that the unfinished ones are live."""
    return unpack("causes", tmp_path / "causes")


@pytest.fixture
def printed_json(capfd):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) in (0, 1)
        return json.loads(capfd.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def squeue(private_home, tmp_path, monkeypatch):
    """Sets what squeue answers. The jobs' folder is `tmp_path`, and the test runs elsewhere."""
    answer = private_home / "answer"
    write(private_home / "bin/squeue", f"#!/bin/sh\necho >> {private_home}/calls\ncat {answer}\n".encode())
    monkeypatch.chdir(private_home / "bin")
    return lambda text: write(
        private_home / "draft", text.replace("/home/me/job", str(tmp_path)).encode()
    ).replace(answer)
