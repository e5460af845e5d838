import shutil
import sqlite3
from contextlib import closing
from unittest.mock import Mock

from tests.support import load


def test_another_programs_open_database_is_copied_only_once(tmp_path, monkeypatch):
    copy = Mock(wraps=shutil.copyfile)
    monkeypatch.setattr(shutil, "copyfile", copy)
    with closing(sqlite3.connect(tmp_path / "cache.db")) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; CREATE TABLE pages (a); INSERT INTO pages VALUES (1)"
        )
        assert load(tmp_path) == ()
    assert sorted(call.args[0].name for call in copy.call_args_list) == ["cache.db", "cache.db-wal"]
