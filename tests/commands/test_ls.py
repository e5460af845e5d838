from grpotop.cli import main


def test_runs_sort_by_their_numbers_and_ls_gives_a_recent_mean(sweep, capfd):
    main(["ls", str(sweep / "grid")])
    heading, *rows = capfd.readouterr().out.splitlines()
    assert [row.partition("_")[0] for row in rows[::3]] == [
        f"lr0.{n}" for n in ("0001", "0005", "0005", "002", "002", "01")
    ]
    assert ("RECENT REWARD" in heading, rows[0].split()[3]) == (True, "0.6458")
