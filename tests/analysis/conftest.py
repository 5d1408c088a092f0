import duckdb
import pytest

#: These tests are about the cache and its database, so each command opens its own, as for users.
OWN_DATABASES = ("test_history.py", "test_show.py")


@pytest.fixture(scope="session")
def connect_to_shared(tmp_path_factory):
    """Stands for ``duckdb.connect``. Connections with the same settings share a database."""
    connect, databases = duckdb.connect, {}
    spill = {"temp_directory": str(tmp_path_factory.mktemp("spill"))}

    def connect_to_shared(config):
        key = repr(config | spill)
        if key not in databases:
            databases[key] = connect(config=config | spill)
        return databases[key].cursor()

    return connect_to_shared


@pytest.fixture(autouse=True)
def shared_databases(request, monkeypatch, connect_to_shared):
    """Opening a database is a quarter of a small command, and the commands keep nothing in it."""
    if request.path.name not in OWN_DATABASES:
        monkeypatch.setattr(duckdb, "connect", connect_to_shared)
