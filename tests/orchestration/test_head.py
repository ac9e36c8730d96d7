"""A repository's assets and checks speak of its watched head, whatever else is audited."""

import dagster as dg
import pytest
from dagster._core.execution.api import execute_run

from dq_location.model.finding import DefectClass
from dq_location.model.values import replace
from dq_location.orchestration import Watched, audit_definitions
from dq_location.orchestration.automation import next_audit
from dq_location.orchestration.ledger import Ledger
from tests.history import change, commit, git
from tests.orchestration.support import REPAIR, SCHEMA, SOUND, WEAKEN, WEAKENED, Run, audit

CLASSES = [defect.slug for defect in DefectClass]


@pytest.fixture
def root(write_repo):
    root = write_repo(SOUND)
    commit(root)
    return root


@pytest.fixture
def shop(root, receiver):
    return Watched("shop", str(root), alerts=(receiver.url,))


def shown(instance, shop):
    """All that the UI draws the head's assets, checks and plots from, and what the next audit reads."""
    keys = [*map(shop.key, ["parsed_repository", *CLASSES, "report", "certified"]), dg.AssetKey("overview")]
    assets = {
        it.asset_entry.asset_key: (it.asset_entry.last_materialization_storage_id, it.asset_entry.last_run_id)
        for it in instance.get_asset_records(keys)
    }
    checks = [
        instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(shop.key(name), "oracles"))
        for name in CLASSES
    ]
    ledger = Ledger(instance)
    return assets, [it.evaluation for it in checks], ledger.standings(["shop"]), ledger.history("shop")


@pytest.mark.parametrize("only", [None, ["certified"], ["dq2_cannot_fail"]])
def test_a_repaired_branch_is_a_preview_and_main_still_fails(root, shop, instance, receiver, only):
    main = commit(root, WEAKEN)
    git(root, "switch", "--create", "repair")
    repaired = commit(root, REPAIR)
    git(root, "switch", "main")
    assert audit(instance, shop).blocking == WEAKENED
    before = shown(instance, shop)

    run = audit(instance, shop, ref="repair", only=only)
    assert shown(instance, shop) == before
    assert (run.result.success, list(run.assets), run.checks) == (True, ["preview"], {})
    preview = run.assets["preview"]
    assert preview["audited"] == f"ref repair (commit {repaired[:7]})"
    assert preview["changes"] == f"Compared with commit {main[:7]}: 0 new findings, 1 fixed."
    assert f"preview of {preview['audited']}" in instance.get_run_by_id(run.result.run_id).tags.values()
    assert len(receiver.alerts) == 1


def test_a_preview_releases_nothing_that_waits_for_certified(shop, instance):
    @dg.asset(deps=[shop.certified])
    def warehouse():
        pass

    definitions = dg.Definitions.merge(audit_definitions([shop]), dg.Definitions(assets=[warehouse]))
    result = definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        {"resources": {"dq_scan": {"config": {"ref": "main"}}}}, instance
    )
    assert list(Run(result).assets) == ["preview"]


@pytest.mark.parametrize("by_sensor", [True, False])
def test_an_old_green_run_is_repeated_as_a_preview(root, shop, by_sensor):
    green, job = git(root, "rev-parse", "HEAD"), reloadable_job(root)
    with dg.instance_for_test() as instance:
        old = dg.execute_job(job, instance, tags=next_audit(shop, instance).tags if by_sensor else {})
        assert old.success
        commit(root, WEAKEN)
        red = dg.execute_job(job, instance)
        before = shown(instance, shop)

        again = Run(dg.execute_job(job, instance, reexecution_options=dg.ReexecutionOptions(old.run_id)))
        assert shown(instance, shop) == before
        assert list(again.assets) == ["preview"]
        assert again.assets["preview"]["audited"] == f"an earlier commit (commit {green[:7]})"
        # As when a run is opened in the Launchpad, which copies its tags and names no parent.
        if by_sensor:
            assert list(audit(instance, shop, tags=old.dagster_run.tags).assets) == ["preview"]
        else:
            repeated = dg.execute_job(job, instance, reexecution_options=dg.ReexecutionOptions(red.run_id))
            assert Run(repeated).blocking == WEAKENED


def test_runs_that_wait_together_leave_the_heads_result_on_top(root, shop):
    job = reloadable_job(root)
    with dg.instance_for_test() as instance:

        def queued(**config):
            settings = {"resources": {"dq_scan": {"config": config}}}
            return instance.create_run_for_job(job.get_definition(), run_config=settings)

        dg.execute_job(job, instance)
        before = shown(instance, shop)
        for run in (queued(ref="one"), queued(ref="two")):
            execute_run(job, run, instance)
        assert shown(instance, shop) == before

        commit(root, WEAKEN)
        preview, head = queued(ref="one"), queued()
        for run in (preview, head):
            execute_run(job, run, instance)
        assets, checks, *_ = shown(instance, shop)
        assert {it.asset_key.path[-1] for it in checks if not it.passed} >= WEAKENED
        assert {run_id for _, run_id in assets.values()} == {head.run_id}


def reloadable_job(root):
    return dg.build_reconstructable_job("tests.orchestration.support", "job_of", (str(root),))


@pytest.mark.parametrize(
    ("asked", "error"),
    [
        ({"ref": "no-such-branch"}, "with ref no-such-branch: git has no commit named no-such-branch."),
        ({"mutate": "odrers"}, "with mutate odrers: no model with SQL is selected"),
        ({"mutate": "nonsense:x"}, "with mutate nonsense:x: "),
    ],
)
def test_a_mistyped_setting_gives_one_error_and_changes_nothing(shop, instance, asked, error):
    audit(instance, shop)
    before = shown(instance, shop)
    run = audit(instance, shop, **asked)
    (message,) = run.errors
    assert f"shop cannot be audited {error}" in message
    assert (run.assets, run.checks, shown(instance, shop)) == ({}, {}, before)


def test_edits_are_never_a_commits_result(root, shop, instance):
    shop, weak = replace(shop, work_tree=True), commit(root, WEAKEN)
    change(root, REPAIR)
    run = audit(instance, shop)
    assert list(run.assets) == ["preview"]
    assert run.assets["preview"]["audited"] == f"uncommitted edits to {SCHEMA} (the work tree at {weak[:7]})"
    assert isinstance(next_audit(shop, instance), dg.RunRequest)

    (schedule,) = audit_definitions([shop]).schedules
    assert audit(instance, shop, tags=schedule.tags).blocking == WEAKENED
    before = shown(instance, shop)
    assert audit(instance, shop).assets["preview"]["gate"].startswith("Gate passed")
    git(root, "restore", ".")
    assert shown(instance, shop) == before


def test_a_work_trees_commit_is_read_with_the_packages_installed_there(root, shop, instance):
    commit(root, {".gitignore": "dbt_packages/", SCHEMA: ("- unique:", "- kit.no_duplicates:")})
    test = "select {{ column_name }} from {{ model }} group by 1 having count(*) > 1"
    macro = f"{{% test no_duplicates(model, column_name) %}}{test}{{% endtest %}}"
    change(root / "dbt_packages/kit", {"dbt_project.yml": "name: kit", "macros/tests.sql": macro})
    assert not audit(instance, shop).checks["dq2_cannot_fail"].passed
    assert audit(instance, replace(shop, work_tree=True)).checks["dq2_cannot_fail"].passed


def test_a_commit_that_is_audited_again_is_still_set_against_the_one_before(root, shop, instance):
    shop, sound = replace(shop, work_tree=True), git(root, "rev-parse", "HEAD")
    audit(instance, shop)
    commit(root, WEAKEN)
    for tags in (next_audit(shop, instance).tags, None):
        report = audit(instance, shop, tags=tags).assets["report"]
        assert report["changes"] == f"Compared with commit {sound[:7]}: 1 new finding, 0 fixed."


def test_a_lesser_finding_hides_no_weakening(root, shop, instance, receiver):
    def moved(files):
        commit(root, files)
        assets = audit(instance, shop).assets
        return {(assets[name]["new"], assets[name]["fixed"]) for name in ("report", *WEAKENED)}

    moved({SCHEMA: ("severity: error", f"severity: error\n{' ' * 16}error_if: '>100'")})
    assert (moved(WEAKEN), len(receiver.alerts)) == ({(1, 0)}, 2)
    assert (moved(REPAIR), len(receiver.alerts)) == ({(0, 1)}, 2)


def test_broken_yaml_makes_the_overview_incomplete_and_hides_no_finding(root, shop, instance):
    commit(root, WEAKEN)
    assert audit(instance, shop).assets["overview"]["confirmed"] == 1
    for files in ({SCHEMA: ("- not_null", "- not_null: a: b")}, None):
        commit(root, files)
        overview = audit(instance, shop).assets["overview"]
        assert (overview["confirmed"], overview["incomplete"], overview["passing"]) == (1, 1, 0)
        assert ": incomplete**" in overview["#1"]
        assert f"{SCHEMA}:7" in overview["#1"]


def test_the_sensor_waits_for_an_audit_that_another_job_runs(shop, instance):
    finished = instance.get_run_by_id(audit(instance, shop).result.run_id)
    tags = {name: value for name, value in finished.tags.items() if name == "audit/shop"}
    instance.add_run(dg.DagsterRun("__ASSET_JOB", tags=tags))
    assert "under way" in next_audit(shop, instance).skip_message
