"""Finds dbt's artifacts for an audit, which git seldom holds."""

from contextlib import suppress
from pathlib import Path

from upath import UPath

from dq_location.model.policy import ArtifactFolder, Policy
from dq_location.model.values import replace
from dq_location.orchestration.addresses import is_remote
from dq_location.orchestration.checkout import Checkout
from dq_location.orchestration.settings import Watched
from dq_location.readers.dbt.artifacts.folders import FILES
from dq_location.readers.dbt.artifacts.formats import MAX_ARTIFACT_BYTES

# An address may hold a secret, and a server's path tells a reader nothing.
_NAME = "artifacts"


def artifact_folders(
    watched: Watched, policy: Policy, checkout: Checkout, scratch: Path
) -> tuple[ArtifactFolder, ...]:
    """The deployment's folder, or else those that the repository's settings name."""
    if is_remote(watched.artifacts):
        return (ArtifactFolder(_NAME, _downloaded(watched.artifacts, scratch / _NAME)),)
    if watched.artifacts:
        return (ArtifactFolder(_NAME, Path(watched.artifacts)),)
    home = checkout.work_tree or checkout.root
    return tuple(replace(it, path=home / it.name, within=home) for it in policy.artifacts)


def _downloaded(address: str, folder: Path) -> Path:
    """The audit names a folder that stays empty, and goes on without it."""
    folder.mkdir(exist_ok=True)
    for name in FILES:
        # Each storage library raises errors of its own.
        with suppress(Exception), (UPath(address) / name).open("rb") as file:
            (folder / name).write_bytes(file.read(MAX_ARTIFACT_BYTES + 1))
    return folder
