"""Whatever a key holds, a reader neither crashes nor takes long."""

import copy

import pytest
import yaml

from dq_location.readers.context import Context
from dq_location.readers.jobs.reader import read_jobs
from dq_location.readers.tree import Tree

CONFIGURATIONS = {
    ".github/workflows/a.yml": """
        name: a
        'on': {push: {branches: [main]}, workflow_run: {workflows: [a]}, workflow_dispatch: {inputs: {x: {}}}}
        env: {A: b}
        jobs:
          a:
            if: a
            strategy: {matrix: {x: [1], include: [{x: 1}], exclude: [{x: 2}]}}
            steps: [{id: a, run: dbt test, shell: bash, env: {A: b}}, {uses: a/dbt, with: {command: test}}]
          b: {uses: ./.github/workflows/a.yml, with: {x: 1}, if: false}
    """,
    ".gitlab-ci.yml": """
        include: [local: a.yml]
        variables: {A: {value: b}}
        a:
          extends: [a]
          rules: [{if: $A, allow_failure: {exit_codes: [1]}, variables: {A: b}}]
          only: {refs: [main]}
          parallel: {matrix: [{A: [b]}]}
          script: [dbt test]
    """,
    "azure-pipelines.yml": """
        trigger: [main]
        parameters: [{name: a, default: b}]
        variables: [{name: a, value: b}]
        steps: [{script: dbt test, env: {A: b}, condition: a}, {template: a.yml, parameters: {a: b}}]
    """,
    "bitbucket-pipelines.yml": "pipelines: {branches: {main: [parallel: [step: {script: [dbt test]}]]}}",
    ".circleci/config.yml": """
        commands: {c: {parameters: {a: {default: b}}, steps: [run: dbt test]}}
        jobs: {a: {environment: {A: b}, steps: [c: {a: b}, run: {command: ls, shell: sh}]}}
        workflows: {w: {jobs: [a: {matrix: {parameters: {a: [b]}}, filters: {branches: {only: main}}}]}}
    """,
    "cron.yml": """
        kind: CronJob
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{args: [dbt], env: [{name: A}]}]}}}}}
    """,
    "jobs.yml": "jobs: {a: {execute_steps: [dbt test], triggers: {schedule: true}, settings: {}}}",
    "Taskfile.yml": "tasks: {a: {deps: [b], cmds: [{task: b, vars: {A: b}}, cmd: ls]}, b: dbt test}",
    "compose.yaml": "services: {a: {build: {context: .}, command: [dbt, test], entrypoint: env}}",
}
CALLER = {"Jenkinsfile": "sh 'task a; docker compose up'"}
ODD = [None, 7, "'", [[None]], {"a": {"b": []}}]


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def problems(root, files):
    return [problem.message for problem in read_jobs(Context(Tree(root).patched(files))).problems]


@pytest.mark.parametrize("file", CONFIGURATIONS)
def test_one_odd_value_for_each_key(tmp_path, file):
    original = yaml.safe_load(CONFIGURATIONS[file])
    for *above, key in places(original):
        for odd in ODD:
            holder = changed = copy.deepcopy(original)
            for step in above:
                holder = holder[step]
            holder[key] = odd
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / file).write_text(yaml.dump(changed, Dumper=yaml.CSafeDumper))
            assert "internal error" not in str(problems(tmp_path, CALLER)), (above, key, odd)


@pytest.mark.parametrize(
    "files",
    [
        {"a.sh": "dbt test; ./a.sh; ./a.sh; ./a.sh"},
        {"a.sh": "x=aaaa\n" + "x=$x$x$x$x\n" * 40 + "dbt $x"},
        {"a.sh": "( " * 3000 + "dbt test" + " )" * 3000},
        {"a.sh": "make", "Makefile": "A = $(A) $(A) $(A)\nall:\n\tdbt $(A)"},
    ],
)
def test_endless_automation_ends(write_repo, monkeypatch, files):
    monkeypatch.setattr("dq_location.readers.jobs.scope.MAX_COMMANDS", 2000)
    found = read_jobs(Context(Tree(write_repo({"Jenkinsfile": "sh './a.sh'", **files}))))
    assert any(job.invocations for job in found.jobs)
    assert "internal error" not in str(found.problems)
