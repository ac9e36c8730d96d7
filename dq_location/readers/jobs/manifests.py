"""Jobs in files that no fixed name gives away: dbt Cloud, Kestra, Kubernetes, and systems not read.

A test command in a file of an unread system is opaque, so that its tests are never said not to run.
"""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from itertools import accumulate
from typing import Any

from dq_location.model.job import UNKNOWN, Job, Trigger
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.readers.jobs import dbt_cloud, kestra
from dq_location.readers.jobs.scope import TEST_COMMAND, Scope
from dq_location.readers.jobs.steps import ERREXIT, as_text, job_of, listed, unread_job, variables_of
from dq_location.readers.tree import Unreadable
from dq_location.readers.vocabulary import Vocabulary
from dq_location.readers.yaml_nodes import Map, load_all

_STRUCTURED = (".yml", ".yaml", ".json")
_PLAIN = re.compile(r"\.(tf|tfvars|cron|service|bicep|nomad|hcl)$|(^|/)(crontab[\w.-]*|Procfile)$")
_NO_AUTOMATION = re.compile(
    r"(^|/)(models|seeds|macros|snapshots|analyses|tests?|fixtures|docs?|examples?|archived?|logs|\.vscode|\.github"
    r"|\.devcontainer|\.claude|\.cursor)/|(^|/)(Taskfile|package|\.pre-commit|(docker-)?compose|manifest|catalog"
    r"|run_results|dvc|dbt_project|selectors|\.gitlab-ci|bitbucket-pipelines)[\w.-]*$|^\.circleci/|azure"
)
_COMMAND_KEYS = ("command", "commands", "args", "script", "run", "cmd")
_WORTH_READING = re.compile(rb"execute_steps|dbt|soda|sqlmesh|\.sh\b")
_MAX_BYTES = 1_000_000
# `podFailurePolicy` and `successPolicy` are left out: either can turn a failed container into a green job.
CRON_JOB = Vocabulary(
    "key of a CronJob",
    modelled="kind spec schedule suspend jobTemplate template containers initContainers command args env",
    harmless="""apiVersion metadata status timeZone concurrencyPolicy *DeadlineSeconds *JobsHistoryLimit
        backoffLimit ttlSecondsAfterFinished completions parallelism restartPolicy serviceAccount*
        automountServiceAccountToken imagePullSecrets volumes nodeSelector nodeName affinity tolerations
        securityContext priorityClassName dns* host* terminationGracePeriodSeconds schedulerName
        topologySpreadConstraints name image imagePullPolicy envFrom resources volumeMounts workingDir ports
        terminationMessage* tty stdin""",
)


def manifest_jobs(scope: Scope, read: Collection[str]) -> Iterator[Job]:
    """`read` are the files that other readers have followed."""
    callers = cache(partial(kestra.flow_callers, scope.tree))
    for file in scope.tree.files:
        structured = file.endswith(_STRUCTURED)
        if not (structured or _PLAIN.search(file)) or _NO_AUTOMATION.search(file) or file in read:
            continue
        content = scope.tree.head(file, _MAX_BYTES)
        if len(content) == _MAX_BYTES or not _WORTH_READING.search(content):
            continue
        text = content.decode(errors="replace").removeprefix("\ufeff")
        try:
            documents = load_all(text.replace("\t", " "), file) if structured else None
        except Unreadable:
            # A Helm chart is YAML only once it is rendered.
            documents = None
        if documents is None:
            yield from _unread(text, file, scope)
        else:
            yield from _jobs_in(documents, "", callers, scope)


def _unread(text: str, file: str, scope: Scope) -> Iterator[Job]:
    code = re.sub(r"\n[ \t]*+(#|//).*", "\n", "\n" + text)
    if found := TEST_COMMAND.search(code):
        span = Span(file, code.count("\n", 0, found.start()))
        yield unread_job(span, "this kind of file is not followed", scope)


def _jobs_in(node: Any, name: str, callers: Callable[[], kestra.Callers], scope: Scope) -> Iterator[Job]:
    if isinstance(node, list):
        for item in node:
            yield from _jobs_in(item, name, callers, scope)
    elif not isinstance(node, Map):
        return
    elif dbt_cloud.MARK in node:
        yield dbt_cloud.dbt_cloud_job(node, name, scope)
    elif kestra.is_flow(node):
        if (job := kestra.kestra_job(node, callers(), scope)).invocations:
            yield job
    elif node.get("kind") == "CronJob":
        yield _cron_job(node, scope)
    elif keys := [key for key in _COMMAND_KEYS if key in node and _reaches_tests(node, key, scope)]:
        why = "how this system starts its jobs and treats failure is not read"
        yield unread_job(node.span(keys[0]), why, scope)
    else:
        for key, value in node.items():
            yield from _jobs_in(value, as_text(key), callers, scope)


def _reaches_tests(node: Map, key: str, scope: Scope) -> bool:
    texts = [(text, span) for text, span in listed(node, key) if isinstance(text, str)]
    if TEST_COMMAND.search(" ".join([as_text(node.get("entrypoint")), *(text for text, _ in texts)])):
        return True
    scripts = [(text, span) for text, span in texts if re.search(r"\.sh\b|\bmake ", text)]
    calls = (call for text, span in scripts for call in scope.shell(text, span, ERREXIT))
    return any(TEST_COMMAND.search(call.chain[-1].note) for call in calls)


def _cron_job(manifest: Map, scope: Scope) -> Job:
    name, span = manifest.map("metadata").get("name", manifest.file), manifest.map("spec").span("schedule")
    levels = list(accumulate(("spec", "jobTemplate", "spec", "template", "spec"), Map.map, initial=manifest))
    scope = replace(scope, directory=None).via(span, f"the CronJob {name} starts").checked(CRON_JOB, *levels)
    pod, calls = levels[-1], []
    for container in pod.seq("initContainers").maps() + pod.seq("containers").maps():
        words = [*listed(container, "command"), *listed(container, "args")]
        variables = {
            str(entry.get("name")): entry.get("value", UNKNOWN) for entry in container.seq("env").maps()
        }
        inner = scope.exporting(variables_of(variables)).checked(CRON_JOB, container)
        if container.get("restartPolicy") == "Always":
            inner = inner.tolerating(
                container.span("restartPolicy"), "a sidecar's failure does not fail the job"
            )
        calls += inner.command([as_text(word) for word, _ in words], words[-1][1]) if words else []
        if "command" not in container and not calls and "dbt" in f"{name}{container.get('image')}":
            calls.append(inner.opaque(container.span("image"), "what its image runs is not in this file"))
    trigger = Trigger.MANUAL if manifest.map("spec").get("suspend") is True else Trigger.SCHEDULE
    job = job_of(name, "Kubernetes", span, trigger, tuple(calls), "")
    return replace(job, schedules=(str(manifest.map("spec").get("schedule")),))
