"""The published GitHub actions that run tests, or a command that they are given."""

import re
from collections.abc import Mapping

from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.values import replace
from dq_location.readers.jobs.containers import build_image
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.jobs.steps import ERREXIT, start_of
from dq_location.readers.tree import join
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map

_COMMAND_INPUT = re.compile(r"(dbt[_-])?(command|cmd|run|script|args)s?|inlineScript", re.IGNORECASE)
_FOLDER_INPUT = re.compile(r"(dbt[_-])?(project|working)[_-](dir|folder|directory|path)")
_RUNS_NO_TESTS = re.compile(r"setup|install|checkpoint|docs|lint|cache|profile|coverage|bouncer|score")
# Each ends as the command that it is given does.
RUNNERS = Vocabulary(
    "action that runs a command",
    modelled="""*/*dbt*action* nick-fields/retry nick-invision/retry appleboy/ssh-action
        azure/cli addnab/docker-run-action docker://*""",
)
RUNNER_INPUTS = Vocabulary(
    "input of an action that runs a command",
    modelled="""command cmd run script args inlineScript dbt_command dbt_project_folder *project_dir
        *project-dir working-directory working_directory continue_on_error""",
    harmless="""timeout* max_attempts retry_wait_seconds polling_interval_seconds retry_on warning_on_retry
        host port username password key passphrase fingerprint command_timeout script_stop envs debug proxy_*
        image options registry azcliversion *version *profiles_dir *profiles-dir""",
)
SODA_INPUTS = Vocabulary(
    "input of Soda's action", modelled="checks", harmless="soda_library_version data_source configuration"
)
BUILD_INPUTS = Vocabulary(
    "input of docker/build-push-action",
    modelled="file context tags target",
    harmless="""push load pull labels annotations platforms cache-from cache-to no-cache no-cache-filters
        builder build-args build-contexts secrets secret-envs secret-files ssh provenance sbom attests outputs
        network github-token add-hosts allow shm-size ulimit""",
)


def published_action(step: Map, given: Mapping[str, str], scope: Scope) -> list[Invocation]:
    uses, span, inputs = str(step["uses"]).partition("@")[0], step.span("uses"), step.map("with")
    name = uses.lower()
    if name == "docker/build-push-action":
        file = scope.find(given.get("file") or join(given.get("context", "."), "Dockerfile"))
        tags = re.split(r"[,\s]+", given.get("tags", ""))
        return build_image(file, tags, span, scope.checked(BUILD_INPUTS, inputs), given.get("target"))
    if name.startswith("sodadata/"):
        checks = given.get("checks", UNKNOWN).split()
        return [scope.checked(SODA_INPUTS, inputs).invocation(Tool.SODA, ("scan", *checks), span)]
    if "great_expectations_action" in name:
        # It reports a failed checkpoint in an output, and succeeds.
        scope = scope.tolerating(span, "this action does not fail")
        scope = scope.doubting(span, "a later step may read its output")
        checkpoints = given.get("CHECKPOINTS", UNKNOWN).split(",")
        return [scope.invocation(Tool.GX, ("checkpoint", "run", one.strip()), span) for one in checkpoints]
    folder = next((value for key, value in given.items() if _FOLDER_INPUT.fullmatch(key)), ".")
    inner = replace(scope, directory=None) if "ssh" in name else scope.cd(folder)
    inner = inner.unsure_of(RUNNERS.unread([name], span)).checked(RUNNER_INPUTS, inputs)
    if given.get("continue_on_error", "false") != "false":
        inner = inner.tolerating(inputs.span("continue_on_error"), "`continue_on_error` keeps the step green")
    commands = [key for key in given if _COMMAND_INPUT.fullmatch(key) and "github-script" not in name]
    calls = []
    for key in commands:
        verb_first = "dbt" in name and re.match(r"\s*(build|test|run|source)\b", given[key])
        script = f"dbt {given[key]}" if verb_first else given[key]
        calls += inner.shell(script, start_of(inputs, key), ERREXIT)
    if "dbt" in name and not calls and (not commands or "cloud" in name) and not _RUNS_NO_TESTS.search(name):
        return [scope.opaque(span, f"the action {uses} runs dbt in a way that these files do not show")]
    return calls
