"""Seeded nonsense in the small languages that the readers parse: every piece gets a result or a reason."""

import json
import random
import shlex

import yaml

from tests.reliability.command import capped_audit
from tests.shop import SHOP

SELECTOR = [
    *"@+,:.*[]/\\ 1é",
    *("orders", "marts", "**", "9" * 30, "tag:", "path:", "config.", "source:", "state:", "test_type:"),
]
CHECKS = [
    "row_count between 1 and 10",
    "missing_count(status) = 0",
    "missing_percent(status) < 5%",
    "duplicate_count(order_id, status) < 3",
    "avg(amount) not between [0 and 9.5)",
    "freshness(loaded_at) < 1d6h",
    "values in (status) must exist in refunds (amount)",
    "row_count same as refunds",
]
CHECK = [*"()[]<>=%,.-'\" é", "between", "and", "1e999", "9" * 400, "nan", "${x}", "--", ";"]
SCRIPTS = [
    "set -o pipefail\ndbt build | tee log",
    "dbt test || status=$?\nexit ${status:-0}",
    'run() { "$@"; }\nif ! run dbt build -s orders; then exit 1; fi',
    'for s in a b; do (cd . && dbt build --vars "{a: $s}") & done; wait',
    "trap 'exit 0' ERR\ncase $1 in a) dbt test;; esac\ncat <<END\n$(dbt build)\nEND",
]
SHELL = [*"(){}|&;$`'\"\\<>#!\n é", "||", "$(", "${", "${{", "fi", "done", "exit", "source ", "eval ", "dbt "]


def damaged(rng, text, pieces):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *pieces]) + text[at + rng.randrange(3) :]
    return text


def test_selectors(write_repo):
    rng = random.Random(0)
    selectors = ["".join(rng.choices(SELECTOR, k=rng.randint(1, 5))) for _ in range(300)]
    commands = [shlex.join(["dbt", "build", rng.choice(["-s", "--exclude"]), it]) for it in selectors]
    jobs = (f'[[jobs]]\nname = "{n}"\ncommand = {json.dumps(it)}\n' for n, it in enumerate(commands))
    result = capped_audit(write_repo(SHOP | {"dq-scan.toml": "".join(jobs)}), "--static")
    assert {job["gates"] for job in result.report["jobs"]} >= {0, 4}


def test_soda_checks(write_repo):
    rng = random.Random(0)
    checks = (damaged(rng, rng.choice(CHECKS), CHECK) for _ in range(300))
    files = {f"soda/{n}.yml": yaml.safe_dump({"checks for orders": [it]}) for n, it in enumerate(checks)}
    report = capped_audit(write_repo(SHOP | files)).report
    assert {it["file"] for it in (*report["tests"], *report["problems"])} >= files.keys()
    assert {test["verdict"] for test in report["tests"] if test["framework"] == "soda"} >= {
        "effective",
        "unproven",
    }


def test_shell(write_repo):
    rng = random.Random(0)
    scripts = (damaged(rng, rng.choice(SCRIPTS), SHELL) for _ in range(150))
    jobs = {f"job{n}": {"runs-on": "ubuntu-latest", "steps": [{"run": it}]} for n, it in enumerate(scripts)}
    workflow = yaml.safe_dump({"on": "push", "jobs": jobs})
    found = capped_audit(write_repo(SHOP | {".github/workflows/fuzz.yml": workflow})).report["jobs"]
    assert all(any(job[fate] for job in found) for fate in ("gates", "ignores", "unknown"))
