import tempfile
from pathlib import Path

import dagster as dg
import pytest

from tests.orchestration.support import alert_receiver, git_remote


@pytest.fixture
def instance(tmp_path):
    with dg.DagsterInstance.ephemeral(str(tmp_path / "dagster")) as instance:
        yield instance


@pytest.fixture
def remote(tmp_path):
    with git_remote(tmp_path) as remote:
        yield remote


@pytest.fixture
def receiver():
    with alert_receiver() as receiver:
        yield receiver


@pytest.fixture
def temporary(monkeypatch, tmp_path_factory):
    """The folder that scratch goes to, for this process and those it starts."""
    tmp_path_factory.getbasetemp()  # Or pytest would settle on a folder inside this one.
    # Chromium and Dagster put sockets there, whose paths would be too long inside `tmp_path`.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder).chmod(0o711)  # Postgres runs as a user of its own.
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", None)
        yield Path(folder)
