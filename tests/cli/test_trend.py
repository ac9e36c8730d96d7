import json

from tests.history import commit
from tests.real_dbt import run_dbt
from tests.shop import SCHEMA, SHOP, dq_scan

REFUNDS = SHOP["models/marts/refunds.sql"]


def trend(root, *options):
    return json.loads(dq_scan("trend", root, "--format", "json", *options).stdout)


def test_fixed_waived_and_deleted_are_counted_apart(write_repo):
    root = write_repo(SHOP | {f"models/marts/{name}.sql": REFUNDS for name in ("credits", "debits")})
    commit(root)
    tested = "models: [{name: refunds, columns: [{name: refund_id, data_tests: [unique, not_null]}]}]"
    commit(root, {"models/refunds.yml": tested})
    commit(root, {"dq-scan.toml": '[[waivers]]\ndataset = "credits"\nreason = "retired soon"'})
    commit(root, {"models/marts/debits.sql": None}, message="Drop debits")
    points = trend(root)["points"]
    assert [[how for how, count in it["ended"].items() if count] for it in points] == [
        [],
        ["fixed"],
        ["waived"],
        ["deleted"],
    ]
    assert points[1]["mutants"]["caught"] > points[0]["mutants"]["caught"]
    text = dq_scan("trend", root, "--commits", "2", "--static").stdout
    assert (points[0]["sha"][:7] in text, points[1]["sha"][:7] in text, "Drop debits" in text) == (
        True,
        False,
        True,
    )


def test_a_test_that_keeps_warning_is_listed_from_real_results(write_repo):
    warning = SHOP[SCHEMA].replace("- unique", "- unique: {config: {severity: warn}}")
    root = write_repo(
        SHOP | {SCHEMA: warning, "seeds/raw_orders.csv": "id,status,amount\n1,open,5\n1,paid,7\n"}
    )
    built = write_repo({str(it.relative_to(root)): it.read_bytes() for it in root.rglob("*") if it.is_file()})
    (built / "profiles.yml").write_text(
        "shop: {target: dev, outputs: {dev: {type: duckdb, path: scratch.duckdb}}}"
    )
    run_dbt(built, "build", "--select", "+orders")
    real = json.loads((built / "target/run_results.json").read_text())

    def on(day, status="warn"):
        metadata = real["metadata"] | {"generated_at": f"2030-01-0{day}T03:00:00Z", "invocation_id": str(day)}
        results = [it | {"status": status} if it["status"] == "warn" else it for it in real["results"]]
        return json.dumps({"metadata": metadata, "results": results})

    runs = {
        "e.json": on(1),
        "d.json": on(2, "pass"),
        "c.json": on(3),
        "b.json": on(4, "skipped"),
        "a.json": on(5),
    }
    folder = write_repo(runs | {"copy/a.json": on(5), "manifest.json": "{}", "run_results.json": "{"})
    found = trend(root, "--commits", "0", "--run-results", folder)
    assert found["streaks"] == [
        {
            "test": "unique_orders_order_id",
            "since": "2030-01-03",
            "failures": [1, 1],
            "owner": "sales",
            "place": f"{SCHEMA}:7",
        }
    ]
    assert [note.split()[0] for note in found["notes"]] == ["run_results.json"]
    assert "sales" in dq_scan("trend", root, "--commits", "0", "--run-results", folder).stdout
