import tempfile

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
def temporary(tmp_path, monkeypatch):
    """The folder that scratch goes to, for this process and those it starts."""
    folder = tmp_path / "tmp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder
