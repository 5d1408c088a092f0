"""A backend is a module, a row and its limits. Workers learn of this one from the supervisor."""

import json
import sys

import pytest

from runner.cli.main import dispatch
from runner.model.backends import BACKENDS, BackendSpec
from runner.planning.limits import LIMITS, Limits

from runs import shapes

MODULE = """
from pathlib import Path
from runner.backends.numpy import Numpy

Path(__file__).with_name("loaded").touch()

class BACKEND(Numpy):
    version = "4.2"
"""


@pytest.fixture
def command(run, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, where the backend ``extra`` exists, and gives its rows."""
    (tmp_path / "extra_backend.py").write_text(MODULE)
    spec = BackendSpec(name="extra", kinds=("cpu",), module="extra_backend")
    monkeypatch.setitem(BACKENDS, "extra", spec)
    monkeypatch.setitem(LIMITS, "extra", Limits(lambda case, device: None))
    for name, value in run.environment().items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PYTHONPATH", ":".join([str(tmp_path), *sys.path]))
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        assert dispatch([*map(str, arguments), "--format=json"]) == 0
        return json.loads(capsys.readouterr().out)

    return command


@pytest.fixture
def job(run):
    return run.job({"devices": "cpu", "cache": "hot", "shapes": shapes(32)})


def test_it_runs_and_is_checked_when_a_job_names_it(command, job):
    [row] = command("run", job, "--backends=extra")
    assert (row["backend"], row["library"]) == ("extra", "4.2")
    assert (row["status"], row["check"]) == ("ok", "full")


def test_devices_lists_it(command):
    [cpu] = [row for row in command("devices") if row["kind"] == "cpu"]
    assert cpu["libraries"]["extra"] == "4.2"


@pytest.mark.parametrize("word", ["auto", "all"])
def test_it_is_not_even_loaded_unless_it_is_named(command, job, tmp_path, word):
    tuned = command("tune", job, f"--backends={word}", "-o", "table.json")
    ran = command("run", job, f"--backends={word}", "--tuning=table.json")
    assert [row["backend"] for row in tuned + ran] == ["numpy", "numpy"]
    assert not (tmp_path / "loaded").exists()


def test_named_beside_auto_it_is_searched_alone(command, job, tmp_path):
    command("tune", job, "--backends=auto,extra", "-o", "table.json")
    stored = json.loads((tmp_path / "table.json").read_text())["tuned"]
    searches = {(row["searched"], row["backend"], row["candidates"]) for row in stored}
    assert searches == {("auto", "numpy", 1), ("extra", "extra", 1)}
    assert (tmp_path / "loaded").exists()
