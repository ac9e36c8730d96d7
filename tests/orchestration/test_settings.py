import dagster as dg
import pytest

from dq_location.config import SettingsError
from dq_location.orchestration import Watched, audit_definitions, load_platform
from tests.orchestration.support import SOUND, TOKEN, audit


def platform(tmp_path, text):
    (tmp_path / "dq-platform.toml").write_bytes(text.encode())
    return load_platform(tmp_path / "dq-platform.toml")


def test_a_repository_inherits_and_overrides_what_is_shared(tmp_path):
    (shop, crm), site = platform(
        tmp_path,
        """\ufeff
        url = "https://dagster.example.com"\r
        timezone = "Europe/Berlin"
        policy = {fail_on = "low", exclude = ["old/"]}
        [repositories.web-shop]
        source = "repos/web shop"
        policy = {exclude = ["tmp/"], target = "live"}
        [repositories.crm]
        source = "git@example.com:data/crm.git"
        timezone = "Asia/Tokyo"
        """,
    )
    assert (shop.name, shop.source, shop.timezone) == (
        "web_shop",
        f"{tmp_path}/repos/web shop",
        "Europe/Berlin",
    )
    assert shop.policy == {"fail_on": "low", "exclude": ["old/", "tmp/"], "target": "live"}
    assert (crm.source, crm.timezone) == ("git@example.com:data/crm.git", "Asia/Tokyo")
    assert site.run_url("1") == "https://dagster.example.com/runs/1"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('{source = "x", brunch = "main"}', "did you mean `branch`"),
        ('{branch = "main"}', "source"),
        ('"x"', "is a table"),
        ('{source = ""}', "`source` must not be empty"),
        ('{source = "x", schedule = "daily"}', "not a cron expression"),
        ('{source = "x", timezone = "Mars/Olympus"}', "`timezone`"),
        ('{source = "x", folder = "../up"}', "`folder`"),
        ('{source = "x", poll_seconds = "often"}', "poll_seconds"),
        ('{source = "x", branch = "main", work_tree = true}', "`work_tree`"),
        ('{source = "x", policy = {fail_on = "never"}}', "fail_on"),
    ],
)
def test_one_broken_entry_blocks_itself_alone(tmp_path, instance, table, cause):
    repositories, _ = platform(tmp_path, f'[repositories]\nbad = {table}\ngood = {{source = "y"}}')
    definitions = audit_definitions(repositories)
    dg.Definitions.validate_loadable(definitions)
    assert [it.name for it in (*definitions.sensors, *definitions.schedules)] == [
        "good_commits",
        "good_schedule",
    ]
    run = audit(instance, repositories[0])
    assert len(run.blocking) == 8
    assert cause in run.assets["dq1_grain"]["coverage"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("url = ", "line 1|end of document"),
        ("shedule = ''", "did you mean `schedule`"),
        ("timezone = 'X'", "timezone"),
    ],
)
def test_a_fault_outside_any_repository_is_refused(tmp_path, text, cause):
    with pytest.raises(SettingsError, match=f"dq-platform.toml.*({cause})"):
        platform(tmp_path, text)


def test_names_that_differ_only_in_punctuation_stay_apart(tmp_path):
    repositories, _ = platform(tmp_path, '[repositories]\na-b = {source = "x"}\na_b = {source = "y"}')
    dg.Definitions.validate_loadable(audit_definitions(repositories))
    assert len({it.name for it in repositories}) == 2


def test_schedules_and_sensors_start_by_themselves():
    definitions = audit_definitions([Watched("shop", "x", schedule="5 4 * * 1", timezone="Asia/Tokyo")])
    (schedule,), (sensor,) = definitions.schedules, definitions.sensors
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("5 4 * * 1", "Asia/Tokyo")
    assert (schedule.default_status.value, sensor.default_status.value) == ("RUNNING", "RUNNING")


def test_a_token_is_in_no_definition():
    watched = Watched("shop", f"https://ci:{TOKEN}@example.com/shop.git", alerts=(f"json://x/{TOKEN}",))
    assert TOKEN not in repr([watched, audit_definitions([watched]).resolve_all_asset_specs()])


@pytest.mark.parametrize("severity", ["error", "warn"])
def test_another_location_can_wait_for_certified(write_repo, instance, severity):
    root = write_repo(
        {name: text.replace("severity: error", f"severity: {severity}") for name, text in SOUND.items()}
    )
    shop = Watched("shop", str(root))

    @dg.asset(deps=[shop.certified])
    def warehouse():
        pass

    definitions = dg.Definitions.merge(audit_definitions([shop]), dg.Definitions(assets=[warehouse]))
    job = definitions.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(instance=instance, raise_on_error=False)
    assert result.is_node_success("warehouse") == (severity == "error")
