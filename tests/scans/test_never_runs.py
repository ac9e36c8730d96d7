import pytest

from dq_location.model.policy import DeclaredJob, Policy
from dq_location.model.span import Span
from tests.scans.audits import WORKFLOW, audited, cited, nightly, project, survived

MODELS = {"marts/orders": "select order_id, amount from {{ source('raw', 'orders') }}"}
SCHEMA = """
models:
  - name: orders
    config: {tags: [daily]}
    columns:
      - name: order_id
        data_tests: [unique, not_null]
"""
REVIEW = ".github/workflows/review.yml"


def on(event, *commands):
    return nightly(*commands).replace("schedule: [{cron: '0 3 * * *'}]", f"{event}:")


@pytest.fixture
def report(write_repo):
    def of(job, files=None, schema=SCHEMA, **options):
        return audited(write_repo(project(MODELS, schema, job=job, files=files)), **options)

    return of


def runs(report):
    return {execution.runs for execution in report.audit.evidence.executions.values()}


@pytest.mark.parametrize(
    ("job", "rule", "fate"),
    [
        ("dbt run", "unselected-test", "never"),
        ("dbt build --exclude-resource-type test", "unselected-test", "never"),
        ("dbt build --empty", "unselected-test", "never"),
        ("dbt run && dbt test -s tag:dialy", "selector-matches-nothing", "never"),
        ("dbt build || true", "swallowed-failure", "ignored"),
        ("dbt build | tee log", "swallowed-failure", "ignored"),
    ],
)
@pytest.mark.parametrize("static", [False, True])
def test_a_nightly_job_that_enforces_nothing(report, job, rule, fate, static):
    found = report(job, static=static)
    (finding,) = found.shown("DQ-3")
    assert (finding.rule, finding.status, runs(found)) == (rule, "confirmed", {fate})
    assert cited(finding)[0] == f"{WORKFLOW}:7"
    assert survived(finding) == ({"V554"} if fate == "ignored" and not static else set())


@pytest.mark.parametrize(
    "job",
    [
        "dbt build",
        "dbt run && dbt test -s tag:daily",
        "dbt build -s state:modified+ --state prod",
        "set -o pipefail; dbt build | tee log",
        "dbt build || dbt retry",
    ],
)
def test_a_nightly_job_that_gates(report, job):
    found = report(job)
    assert (found.shown("DQ-3"), runs(found)) == ([], {"gating"})


@pytest.mark.parametrize(
    ("job", "files"),
    [
        (None, {}),
        (None, {REVIEW: on("pull_request", "dbt run")}),
        (None, {"Makefile": "test:\n\tdbt test || true\n"}),
        ("dbt run && dbt ${{ vars.VERB }}", {}),
        ("dbt run", {"cloudbuild.yaml": "steps: [{entrypoint: dbt, args: [test]}]"}),
        ("dbt build || true; jq -e .ok target/run_results.json", {}),
    ],
)
def test_what_the_files_do_not_show_is_one_flagged_finding(report, job, files):
    found = report(job, files)
    assert ([finding.status for finding in found.shown("DQ-3")], runs(found)) == (["flagged"], {"unknown"})


def test_a_declared_job_settles_it(report):
    policy = Policy(jobs=(DeclaredJob("cloud", Span("dq-scan.toml"), "dbt build"),))
    found = report(None, policy=policy)
    assert (found.shown("DQ-3"), runs(found)) == ([], {"gating"})


@pytest.mark.parametrize(
    ("production", "status"),
    [
        (nightly("dbt run"), "confirmed"),
        (nightly("dbt run", "dbt test -s test_name:unique"), "hardening"),
        (on("release", "dbt run"), "hardening"),
    ],
)
def test_tests_that_run_only_on_pull_requests(report, production, status):
    found = report(None, {WORKFLOW: production, REVIEW: on("pull_request", "dbt build")})
    assert found.only("untested-in-production").status == status


def test_a_pull_request_gate_does_not_make_up_for_a_swallowed_nightly_failure(report):
    found = report("dbt build || true", {REVIEW: on("pull_request", "dbt build")})
    assert found.only("swallowed-failure").status == "confirmed"


def test_a_nightly_gate_refutes_a_swallowed_failure_on_pull_requests(report):
    found = report("dbt build", {REVIEW: on("pull_request", "dbt build || true")})
    assert found.only("swallowed-failure").status == "refuted"


def test_a_scheduled_job_that_nobody_hears(report):
    assert report("dbt build").only("unheard-failure").status == "hardening"
    alert = "      - {if: failure(), uses: slackapi/slack-github-action@v2}\n"
    assert not report(None, {WORKFLOW: nightly("dbt build") + alert}).of("unheard-failure")


@pytest.mark.parametrize(("job", "status"), [("dbt build", "confirmed"), ("dbt build; ./gone.sh", "flagged")])
def test_tests_behind_one_variable_are_one_finding(report, job, status):
    singular = "{{ config(enabled=var('checks', false)) }} select * from {{ ref('orders') }} where "
    files = {"tests/a.sql": singular + "amount < 0", "tests/b.sql": singular + "amount > 9"}
    assert report(job, files).only("discarded-declaration").status == status


def test_a_project_that_is_built_model_by_model_has_one_cause(write_repo):
    names = ("orders", "sales", "takings")
    models = {f"marts/{name}": MODELS["marts/orders"] for name in names}
    schema = "models:\n" + "".join(SCHEMA.partition("models:\n")[2].replace("orders", it) for it in names)
    files = {WORKFLOW: nightly(*(f"dbt run -s {name}" for name in names))}
    (finding,) = audited(write_repo(project(models, schema, files=files)), static=True).shown("DQ-3")
    assert finding.title == "3 commands build without testing, so nothing enforces 6 tests"
    assert {f"{WORKFLOW}:{line}" for line in (7, 8, 9)} <= set(cited(finding))


def test_a_dbt_command_is_not_blamed_for_the_checks_of_another_framework(report):
    checks = {"checks.yml": "checks for orders:\n  - row_count > 0\n  - missing_count(amount) = 0"}
    (finding,) = report("dbt run && dbt test", checks, static=True).shown("DQ-3")
    assert finding.title == "The job nightly handles the tables, and no soda step enforces 2 tests"


def test_a_job_that_only_checks_a_model_does_not_show_where_it_is_built(report):
    checks = {"checks.yml": "checks for orders:\n  - row_count > 0"}
    (finding,) = report("soda scan checks.yml", checks, static=True).shown("DQ-3")
    assert (finding.rule, finding.status) == ("no-job-in-sight", "flagged")


def test_the_tests_of_one_removed_model_are_one_finding(report):
    files = {f"tests/{name}.sql": "select 1 from {{ ref('wholesale_returns') }}" for name in "ab"}
    assert len(report("dbt build", files, static=True).only("discarded-declaration").subjects) == 2


@pytest.mark.parametrize(("event", "status"), [("schedule", "confirmed"), ("pull_request", "flagged")])
def test_a_production_job_elsewhere_may_set_the_variable_that_enables_a_test(report, event, status):
    check = "{{ config(enabled=var('validate', false)) }} select 1 from {{ ref('orders') }} where amount < 0"
    workflow = nightly("dbt build") if event == "schedule" else on(event, "dbt build")
    found = report(None, {"tests/check.sql": check, WORKFLOW: workflow}, static=True)
    assert found.only("discarded-declaration").status == status


def test_the_integration_job_of_a_package_is_not_its_production(report):
    files = {
        "integration_tests/dbt_project.yml": "name: trial",
        "integration_tests/packages.yml": "packages: [{local: ../}]",
    }
    found = report("cd integration_tests && dbt build --empty", files, static=True)
    assert [it.status for it in found.shown("DQ-3")] == ["flagged"]


def test_a_check_that_a_merge_repeats_is_not_production(report):
    both = on("pull_request", "dbt run").replace("pull_request:", "pull_request:\n  push: {branches: [main]}")
    found = report(None, {REVIEW: both})
    assert [(it.rule, it.status) for it in found.shown("DQ-3")] == [("no-job-in-sight", "flagged")]


@pytest.mark.parametrize(("job", "shown"), [("dbt build || true", WORKFLOW), (None, REVIEW)])
def test_a_job_started_by_hand_is_only_shown_where_no_other_runs_its_tests(report, job, shown):
    found = report(job, {REVIEW: on("workflow_dispatch", "dbt test || true")})
    assert [cited(finding)[0] for finding in found.shown("DQ-3")] == [f"{shown}:7"]


def test_a_hidden_failure_is_flagged_while_another_job_may_gate(report):
    other = nightly("dbt test || true", "jq -e . target/run_results.json")
    assert report("dbt build || true", {REVIEW: other}).only("swallowed-failure").status == "flagged"


def test_building_software_from_source_runs_no_test(report):
    assert runs(report("cd /usr/src/python && make && make install; cd -; dbt run")) == {"never"}


def test_a_project_is_found_by_the_end_of_a_containers_path(write_repo):
    files = project(MODELS, SCHEMA, job=None)
    copies = {f"{folder}/{path}": text for folder in ("shop", "old/shop") for path, text in files.items()}
    found = audited(write_repo(copies | {WORKFLOW: nightly("cd /app/shop && dbt build")}))
    executions = found.audit.evidence.executions.values()
    assert {it.test.project for it in executions if it.runs == "gating"} == {"shop"}


def test_another_frameworks_job_does_not_handle_a_singular_test(report):
    files = {"tests/stray.sql": "select 1 where false", "checks.yml": "checks for orders:\n  - row_count > 0"}
    assert not report("soda scan -d shop checks.yml", files).of("unselected-test")
