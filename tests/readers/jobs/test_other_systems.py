import pytest

from dq_location.model.policy import DeclaredJob, Policy
from dq_location.model.span import Span
from dq_location.readers.context import Context
from dq_location.readers.jobs.reader import read_jobs
from dq_location.readers.tree import Tree
from tests.readers.jobs.fates import GATES, HIDDEN, UNKNOWN, calls, commands, fate, triggers


def gitlab(job, top=""):
    return {".gitlab-ci.yml": f"{top}\ncheck: {job}"}


def jenkins(steps, top=""):
    return {"Jenkinsfile": f"pipeline {{\n{top}\nstages {{ stage('a') {{ steps {{\n{steps}\n}} }} }} }}"}


def azure(step, top="trigger: [main]"):
    return {"azure-pipelines.yml": f"{top}\njobs: [{{job: a, steps: [{step}]}}]"}


def bitbucket(step, kind="branches: {main: [STEP]}"):
    return {"bitbucket-pipelines.yml": f"pipelines: {{{kind.replace('STEP', f'step: {step}')}}}"}


def circleci(step, more=""):
    return {".circleci/config.yml": f"jobs: {{build: {{steps: [checkout, {step}]}}}}\n{more}"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (gitlab("{script: [dbt test | tee log, echo]}"), GATES),
        (gitlab("{script: [dbt test || true]}"), HIDDEN),
        (gitlab("{before_script: [set +e], script: [dbt test, echo]}"), HIDDEN),
        (gitlab("{script: dbt test, allow_failure: true}"), HIDDEN),
        (gitlab("{script: dbt test, allow_failure: {exit_codes: [1]}}"), HIDDEN),
        (gitlab("{script: dbt test, allow_failure: {exit_codes: 137}}"), GATES),
        (gitlab("{script: dbt test, when: manual}"), HIDDEN),
        (gitlab("{script: dbt test, when: manual, allow_failure: false}"), GATES),
        (gitlab("{script: dbt test, rules: [when: manual]}"), GATES),
        (gitlab("{script: dbt test, rules: [allow_failure: true]}"), HIDDEN),
        (gitlab("{script: ls, after_script: [dbt test]}"), HIDDEN),
        (gitlab("{extends: .lax, script: dbt test}", ".lax: {allow_failure: true}"), HIDDEN),
        (gitlab("{script: [!reference [.a, script]]}", ".a: {script: [dbt test]}"), GATES),
        (jenkins("sh '''\ndbt test\necho done\n'''"), GATES),
        (jenkins("sh '''#!/bin/bash\ndbt test\necho done\n'''"), HIDDEN),
        (jenkins("sh 'dbt test | tee log'"), HIDDEN),
        (jenkins("sh(script: 'dbt test', returnStatus: true)"), HIDDEN),
        (jenkins("def rc = sh returnStatus: true, script: 'dbt test'\nif (rc) { error('no') }"), GATES),
        (jenkins("sh 'dbt test ' +\n '|| echo ' + tag.trim()"), HIDDEN),
        (jenkins("def command = 'dbt ' + 'test'\nsh(script: command + ' && ls')"), GATES),
        (
            jenkins("sh 'docker compose up --abort-on-container-exit a'")
            | {"compose.yaml": "services: {a: {command: dbt test}, b: {command: dbt build}}"},
            GATES,
        ),
        (jenkins("pwsh 'dbt test'"), GATES),
        (jenkins("catchError { sh 'dbt test' }"), GATES),
        (jenkins("catchError(buildResult: 'SUCCESS') { sh 'dbt test' }"), HIDDEN),
        (jenkins("try { sh 'dbt test' } catch (e) { echo 'failed' }"), HIDDEN),
        (jenkins("try { sh 'dbt test' } catch (e) { throw e }"), GATES),
        (jenkins("try { sh 'dbt test' } catch (e) { bad = true }\nif (bad) { error 'no' }"), UNKNOWN),
        (jenkins('// sh "dbt build"\nsh "dbt ${VERB}"', "environment { VERB = 'test' }"), GATES),
        (jenkins("def rc = sh returnStatus: true, script: 'dbt test'\nif (rc) { echo 'an error' }"), HIDDEN),
        (azure("script: dbt test"), GATES),
        (azure("script: dbt test, {script: dbt build, enabled: false}"), GATES),
        (azure("strategy: {runOnce: {postRouteTraffic: {steps: [script: dbt test]}}}"), GATES),
        (azure("""script: 'dbt test || echo "##vso[task.complete result=Failed;]"'"""), UNKNOWN),
        ({"Dockerfile": 'COPY a/b.sh /go.sh\nENTRYPOINT ["/go.sh"]', "a/b.sh": "dbt test"}, GATES),
        (azure('script: "dbt test\\necho done"'), HIDDEN),
        (azure('bash: "set -e\\ndbt test\\necho done"'), GATES),
        (azure("{script: dbt test, continueOnError: true}"), HIDDEN),
        (azure("{task: Bash@3, inputs: {targetType: inline, script: dbt test}}"), GATES),
        (
            azure("{template: ci/dbt.yml, parameters: {verb: test}}")
            | {"ci/dbt.yml": "parameters: [{name: verb}]\nsteps: [script: 'dbt ${{ parameters.verb }}']"},
            GATES,
        ),
        (bitbucket("{script: [dbt test, echo]}"), GATES),
        (bitbucket("{script: [dbt test && echo ok]}"), HIDDEN),
        (bitbucket("{script: [dbt test], on-fail: {strategy: ignore}}"), HIDDEN),
        (bitbucket("{script: [ls], after-script: [dbt test]}"), HIDDEN),
        (circleci("run: dbt test | tee log"), GATES),
        (circleci("run: {command: dbt test | tee log, shell: /bin/bash}"), HIDDEN),
        (circleci("run: dbt test || true"), HIDDEN),
        (circleci("go: {verb: test}", "commands: {go: {steps: [run: dbt << parameters.verb >>]}}"), GATES),
        ({".buildkite/pipeline.yml": "steps: [steps: [commands: [dbt test, ls]]]"}, GATES),
        ({".buildkite/pipeline.yml": "steps: [{command: dbt test, soft_fail: true}]"}, HIDDEN),
        ({"Dockerfile": 'FROM python\nENTRYPOINT ["dbt"]\nCMD ["test"]'}, GATES),
        ({"Dockerfile": "FROM python\nCMD dbt test; \\\n  echo done"}, HIDDEN),
        ({"Dockerfile": 'FROM python\nCOPY . /app\nCMD ["/app/go.sh"]', "go.sh": "dbt test\nls"}, HIDDEN),
        (gitlab("{script: [docker build -t dw ., docker run dw]}") | {"Dockerfile": "CMD dbt test"}, GATES),
        (
            gitlab("{script: docker compose up}") | {"compose.yaml": "services: {a: {command: dbt test}}"},
            HIDDEN,
        ),
        (
            gitlab("{script: docker compose run a}") | {"compose.yaml": "services: {a: {command: dbt test}}"},
            GATES,
        ),
        ({"jobs.yml": "jobs: {nightly: {execute_steps: [dbt test]}}"}, GATES),
    ],
)
def test_failure(write_repo, files, expected):
    found = calls(write_repo(files))
    assert (set(commands(found)), fate(found)) == ({"dbt test"}, expected)


CRON_JOB = """
kind: CronJob
spec:
  schedule: "0 5 * * *"
  jobTemplate: {spec: {template: {spec: {containers: [{command: [sh, -c], args: [dbt test]}]}}}}
"""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (gitlab("{script: dbt test}"), {"pull request"}),
        (gitlab("""{script: dbt test, rules: [if: '$CI_PIPELINE_SOURCE == "schedule"']}"""), {"schedule"}),
        (gitlab("{script: dbt test, only: [schedules]}"), {"schedule"}),
        (
            gitlab("{script: dbt test, only: [schedules], rules: [if: $GO]}", "variables: {GO: ''}"),
            {"schedule"},
        ),
        (gitlab("{script: dbt test, only: [main]}"), {"deploy"}),
        (gitlab("{script: dbt test, rules: [if: $CI_MERGE_REQUEST_IID]}"), {"pull request"}),
        (gitlab("{script: dbt test, rules: [when: never]}"), set()),
        (
            {".gitlab-ci.yml": "include: ci/*.yml", "ci/a.yml": "a: {script: dbt test, only: [web]}"},
            {"manual"},
        ),
        (jenkins("sh 'dbt test'", "triggers { cron('H 5 * * *') }"), {"schedule"}),
        (azure("script: dbt test", "trigger: none\nschedules: [cron: 0 5 * * *]"), {"schedule"}),
        (bitbucket("{script: [dbt test]}"), {"deploy"}),
        (bitbucket("{script: [dbt test], trigger: manual}"), {"manual"}),
        (bitbucket("{script: [dbt test]}", "default: [STEP]"), {"pull request"}),
        (
            circleci("run: dbt test", "workflows: {a: {triggers: [schedule: {}], jobs: [build]}}"),
            {"schedule"},
        ),
        (
            {"cloud/job.json": '{"triggers": {"schedule": true}, "execute_steps": ["dbt build"]}'},
            {"schedule"},
        ),
        ({"deploy/cron.yaml": CRON_JOB}, {"schedule"}),
        ({"Makefile": "test:\n\tdbt test", "run.sh": "dbt test"}, set()),
    ],
)
def test_triggers(write_repo, files, expected):
    assert triggers(write_repo(files)) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"cloudbuild.yaml": "steps: [{entrypoint: dbt, args: [build]}]"},
        {"infra/jobs.tf": 'resource "job" "a" {\n  execute_steps = ["dbt build"]\n}'},
        jenkins("dbtTest(target: 'prod')"),
        {"crontab": "0 5 * * * dbt test"},
        {".gitlab-ci.yml": "include: [{project: acme/ci, file: dbt.yml}]"},
        azure("template: dbt.yml@shared"),
    ],
)
def test_what_cannot_be_read_is_opaque(write_repo, files):
    assert commands(calls(write_repo(files))) == ["opaque"]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ("- ${{ each tag in parameters.tags }}:\n  - script: dbt test -s ${{ tag }}", ["-s a", "-s b"]),
        ("- ${{ if eq(1, 1) }}: [script: dbt test -s a]\n- ${{ else }}: [script: dbt test -s b]", ["-s a"]),
        ("- ${{ if eq(1, 2) }}: [script: dbt test -s a]\n- ${{ else }}: [script: dbt test -s b]", ["-s b"]),
        ("- ${{ parameters.more }}", ["-s c"]),
        ("- ${{ each step in parameters.more }}:\n  - ${{ step }}", ["-s c"]),
    ],
)
def test_azure_template_directives(write_repo, steps, expected):
    files = azure("{template: t.yml, parameters: {tags: [a, b], more: [script: dbt test -s c]}}")
    found = calls(write_repo(files | {"t.yml": f"steps:\n{steps}"}))
    assert [" ".join(call.arguments[1:]) for call in found] == expected


@pytest.mark.parametrize(
    "command",
    ["vault exec prod -- ./run.sh", "flock /lock -c 'dbt test'", "ssh host dbt test"],
)
def test_wrappers_are_seen_through(write_repo, command):
    found = calls(write_repo({"run.sh": "dbt test"} | jenkins(f'sh "{command}"')))
    assert (commands(found), fate(found)) == (["dbt test"], GATES)


def test_a_declared_job_is_in_production(tmp_path):
    declared = DeclaredJob("cloud", Span("dq-scan.toml", 3), "dbt build", "warehouse")
    (job,) = read_jobs(Context(Tree(tmp_path), Policy(jobs=(declared,)))).jobs
    assert (job.in_production, job.invocations[0].directory) == (True, "warehouse")


def test_a_file_that_the_platform_rejects_is_named_and_the_rest_is_read(write_repo):
    root = write_repo({".github/workflows/a.yml": "on: push\njobs: [", **gitlab("{script: dbt test}")})
    found = read_jobs(Context(Tree(root)))
    assert [(problem.span.file, problem.blocks) for problem in found.problems] == [
        (".github/workflows/a.yml", True)
    ]
    assert [job.system for job in found.jobs] == ["GitLab CI"]


WATCHED = """
from airflow import DAG
from airflow.operators.bash import BashOperator as Bash
with DAG("a", schedule="@daily") as dag:
    Bash(task_id="a", bash_command="dbt test") >> Bash(task_id="b", trigger_rule="all_done")
    list(dag.tasks) >> Bash(task_id="watcher", bash_command="exit 1", trigger_rule="one_failed")
"""


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"dags/a.py": WATCHED}, GATES),
        ({"a.py": "import os, sys\nsys.exit(os.system('dbt test'))"}, HIDDEN),
        ({"a.py": "import asyncio\nasyncio.run(asyncio.create_subprocess_exec('dbt', 'test'))"}, UNKNOWN),
    ],
)
def test_failure_through_python(write_repo, files, expected):
    assert fate(calls(write_repo(files | jenkins("sh 'python ./a.py'")))) is expected
