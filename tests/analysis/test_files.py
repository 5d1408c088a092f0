import pytest

from runner.errors import CannotRunError
from runner.files import publish, replacing


def test_a_write_that_fails_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "new folder/table.json"
    publish(path, "old")
    with pytest.raises(CannotRunError, match="No space left"), replacing(path) as draft:
        draft.write_text("half of the n")
        raise OSError(28, "No space left on device")
    assert [(each, each.read_text()) for each in path.parent.iterdir()] == [(path, "old")]
