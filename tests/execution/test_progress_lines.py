"""The lines that show progress where there is no terminal."""

from types import SimpleNamespace

from runner.cli import progress


def test_there_is_no_estimate_from_one_case_and_none_at_the_end(monkeypatch, capsys):
    clock = iter([0, 60, 60, 90, 120])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=clock.__next__))
    with progress.shown_progress() as shown:
        shown.start("confirming", 4, 4)
        for _ in range(4):
            shown.advance(1)
    assert capsys.readouterr().err.splitlines() == [
        "confirming: 4 cases",
        "confirming: 1 of 4 done",
        "confirming: 3 of 4 done, about 30 s left",
    ]
