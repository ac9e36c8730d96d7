from textwrap import dedent, indent

import pytest

from tests.readers.jobs.fates import GATES, HIDDEN, UNKNOWN, calls, commands, fate, jobs, triggers

FILE = ".github/workflows/nightly.yml"
NIGHTLY = "{schedule: [{cron: '0 5 * * *'}]}"


def workflow(job, on=NIGHTLY, top=""):
    return f"on: {on}\n{top}\njobs:\n  build:\n{indent(dedent(job), '    ')}\n"


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("steps: [run: dbt test]", GATES),
        ("steps: [run: dbt test | tee log]", HIDDEN),
        ("steps: [{run: dbt test | tee log, shell: bash}]", GATES),
        ("defaults: {run: {shell: bash}}\nsteps: [run: dbt test | tee log]", GATES),
        ("steps: [{run: dbt test; echo, shell: 'bash -l {0}'}]", HIDDEN),
        ("steps: [{run: dbt test, continue-on-error: true}]", HIDDEN),
        ("steps: [{run: dbt test, continue-on-error: false}]", GATES),
        ("continue-on-error: true\nsteps: [run: dbt test]", HIDDEN),
        ("steps: [{run: dbt test, continue-on-error: '${{ vars.LAX }}'}]", UNKNOWN),
        ("""steps: [{run: dbt test, continue-on-error: "${{ github.event_name == 'push' }}"}]""", GATES),
        ("steps: [run: dbt test || true, run: python check.py]", UNKNOWN),
        ("steps: [run: dbt test || echo bad=1 >> $GITHUB_ENV, {if: env.bad, run: exit 1}]", UNKNOWN),
        *(
            (f"steps:\n  - id: t\n    run: {run}\n  - if: {condition}\n    run: exit 1", expected)
            for run, condition, expected in [
                ('dbt test || echo "bad=1" >> $GITHUB_ENV', "env.bad == '1'", GATES),
                ("set +e; dbt test; echo rc=$? >> $GITHUB_OUTPUT", "steps.t.outputs.rc != '0'", GATES),
                ("dbt test | cat; echo rc=$? >> $GITHUB_OUTPUT", "steps.t.outputs.rc != '0'", UNKNOWN),
                ("dbt test || echo bad=1 >> $GITHUB_ENV", "env.bad == 'true'", UNKNOWN),
                ("dbt test || echo bad=1 >> $GITHUB_ENV", "env.bad == '1' && vars.STRICT", UNKNOWN),
                ("dbt test || echo a=1 >> $GITHUB_ENV; echo a=0 >> $GITHUB_ENV", "env.a == '1'", HIDDEN),
            ]
        ),
        ("steps: [run: dbt test | tee log, run: '! grep ERROR log']", UNKNOWN),
        ("steps: [run: dbt test | tee log, {uses: actions/upload-artifact@v4, with: {path: log}}]", HIDDEN),
        *(
            (
                f"""
                steps:
                  - {{id: t, run: dbt test, continue-on-error: true}}
                  - {{if: "steps.t.outcome == 'failure'", {reaction}}}
                """,
                expected,
            )
            for reaction, expected in [
                ("run: exit 1", GATES),
                ("uses: actions/github-script@v7, with: {script: core.setFailed(1)}", GATES),
                ("uses: slackapi/slack-github-action@v2", HIDDEN),
                ("run: ./decide.sh", UNKNOWN),
            ]
        ),
    ],
)
def test_failure(write_repo, job, expected):
    check = "import json\nassert json.load(open('target/run_results.json'))"
    assert fate(calls(write_repo({FILE: workflow(job), "check.py": check, "decide.sh": ""}))) is expected


@pytest.mark.parametrize(
    ("on", "expected"),
    [
        (NIGHTLY, {"schedule"}),
        ("[pull_request, workflow_dispatch]", {"pull request", "manual"}),
        ("push", {"pull request"}),
        ("{push: {branches: [main]}}", {"deploy"}),
        ("{push: {branches: ['feature/*']}}", {"pull request"}),
        ("workflow_call", set()),
        ("{1: 2}", {"manual"}),
    ],
)
def test_triggers(write_repo, on, expected):
    assert triggers(write_repo({FILE: workflow("steps: [run: dbt test]", on)})) == expected


def test_each_event_runs_its_own_steps(write_repo):
    job = """
        steps:
          - name: dbt test
            run: dbt run -s ${{ inputs.select || 'tag:daily' }}
          - if: github.event_name != 'schedule'
            run: dbt test
          - if: false
            run: dbt build
    """
    on = "{schedule: [], workflow_dispatch: {inputs: {select: {default: orders}}}}"
    archived = workflow("steps: [run: dbt build]")
    found = jobs(write_repo({FILE: workflow(job, on), ".github/workflows/old/a.yml": archived}))
    assert [commands(job.invocations) for job in found] == [
        ["dbt run -s tag:daily"],
        ["dbt run -s orders", "dbt test"],
    ]


def test_matrices(write_repo):
    job = """
        strategy:
          matrix: {project: [a, b], python: [1, 2], exclude: [{project: b}], include: [{project: c}]}
        steps: [{run: dbt test, working-directory: "${{ matrix.project }}"}]
    """
    assert [call.directory for call in calls(write_repo({FILE: workflow(job)}))] == ["a", "c"]


def test_steps_hand_on_variables_and_outputs(write_repo):
    job = """
        steps:
          - run: grep -v '^#' .github/*.env >> "$GITHUB_ENV"
          - id: pick
            run: echo "select=tag:$PERIOD" >> $GITHUB_OUTPUT
          - run: dbt test -s ${{ steps.pick.outputs.select }} -t $TARGET
    """
    root = write_repo(
        {FILE: workflow(job, top="env: {PERIOD: daily}"), ".github/dbt.env": "# a=b\nTARGET=prod\n"}
    )
    assert commands(calls(root)) == ["dbt test -s tag:daily -t prod"]


def test_the_chain_leads_through_a_called_workflow_an_action_make_and_a_script(write_repo):
    called = workflow(
        "steps:\n  - uses: ./.github/actions/dbt\n    with: {verb: '${{ inputs.verb }}'}",
        "{workflow_call: {inputs: {verb: {default: run}}}}",
    )
    action = "runs:\n  using: composite\n  steps:\n    - {shell: bash, run: 'make go V=${{ inputs.verb }}'}"
    files = {
        FILE: workflow("uses: ./.github/workflows/dbt.yml\nwith: {verb: test}"),
        ".github/workflows/dbt.yml": called,
        ".github/actions/dbt/action.yml": action,
        "Makefile": "go:\n\t./go.sh $(V)\n",
        "go.sh": "#!/bin/sh\n\ndbt $1\n",
    }
    (call,) = calls(write_repo(files))
    assert call.arguments == ("test",)
    assert [str(place.span).rpartition("/")[2] for place in call.chain] == [
        *("nightly.yml:1", "nightly.yml:5", "dbt.yml:6", "action.yml:4", "Makefile:2", "go.sh:3")
    ]


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        ("uses: acme/shared/.github/workflows/dbt.yml@v1", ["opaque"]),
        ("uses: acme/shared/.github/workflows/lint.yml@v1", []),
        ("steps: [uses: acme/dbt-cloud-action@v1]", ["opaque"]),
        ("steps: [{uses: acme/dbt-action@v1, with: {dbt_command: dbt build}}]", ["dbt build"]),
        ("steps: [{uses: sodadata/soda-github-action@v1, with: {checks: a.yml}}]", ["soda scan a.yml"]),
        ("steps: [run: pip install dbt-core, run: '${{ vars.COMMAND }}']", ["opaque"]),
        ("steps: [run: '${{ vars.COMMAND }}']", []),
    ],
)
def test_work_defined_elsewhere(write_repo, job, expected):
    assert commands(calls(write_repo({FILE: workflow(job)}))) == expected


@pytest.mark.parametrize(("step", "heard"), [("{if: failure(), run: curl $SLACK}", True), ("run: ls", False)])
def test_notification(write_repo, step, heard):
    (job,) = jobs(write_repo({FILE: workflow(f"steps: [run: dbt test, {step}]")}))
    assert job.notifies is heard
