"""Input that would take all the time or memory there is, put to a process that has little of either."""

import os
import re
from pathlib import Path

import pytest

from tests.reliability.command import capped_audit, problems, verdicts
from tests.shop import SHOP, WORKFLOW, dq_scan

LIMITS = Path(__file__).parents[2] / "docs/limits.md"
ALIASES = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
LOOPS = "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}"
DOUBLING = "{% set n = namespace(s='x') %}{% for i in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}"
ORDERS = "select * from {{ ref('orders') }}"


def nested(opening, middle, closing):
    return opening * 20_000 + middle + closing * 20_000


# Each file, and the words of its refusal.
REFUSED = {
    "models/aliases.yml": (ALIASES, "aliases expand past the limit"),
    "models/long_aliases.yml": (
        f"a: &a {'x' * 1_000_000}\nb: [{'*a, ' * 5000}]",
        "aliases expand past the limit",
    ),
    "models/own_alias.yml": ("models: &a [*a]", "no finished anchor"),
    "models/deep.yml": (f"models: {nested('[', '', ']')}", "dep|deep"),
    "soda/aliases.yml": (
        f"{ALIASES}checks for payments:\n  - row_count > 0",
        "aliases expand past the limit",
    ),
    "gx/expectations/deep.json": (f'{{"expectations": ["expect_a", {nested("[", "", "]")}]}}', "dep|deep"),
    "models/loops.sql": (LOOPS, "limit of 500,000 steps"),
    "models/recursion.sql": ("{{ twice() }}", "deeper than the limit"),
    "models/product.sql": ("{{ 'x' * 10**10 }}", "longer than the limit"),
    "models/doubling.sql": (DOUBLING, "longer than the limit"),
    "models/padding.sql": ("{{ 'x'.center(10**10) }}", "more memory than the limit"),
    "models/power.sql": ("{{ 9 ** (9 ** 9) }}", "larger than the limit"),
    "models/variables.sql": ("{{ var('a') }}", "too deeply"),
    "models/deep.sql": (f"{{{{ {nested('(', '1', ')')} }}}}", "too deeply"),
    "models/huge.sql": ("-" * 20_000_001, "larger than the limit"),
    "selectors.yml": (
        "selectors: [{name: a, default: true, definition: {method: selector, value: a}}]",
        "comes before this one",
    ),
    "mesh/models/loops.sql": (f"MODEL (name s.a);\nJINJA_QUERY_BEGIN;\n{LOOPS}\nJINJA_END;", "500,000 steps"),
}
SUPPORT = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {a: \"{{ var('b') }}\", b: \"{{ var('a') }}\"}",
    "macros/twice.sql": "{% macro twice() %}{{ twice() }}{{ twice() }}{% endmacro %}",
    "mesh/config.yaml": "model_defaults:\n  dialect: duckdb\n",
}


def test_what_passes_a_limit_is_refused_by_name(write_repo):
    result = capped_audit(write_repo(SHOP | SUPPORT | {path: text for path, (text, _) in REFUSED.items()}))
    said = {path: problem["message"] for path, problem in problems(result).items() if problem["blocks"]}
    assert [path for path, (_, words) in REFUSED.items() if not re.search(words, said.get(path, ""))] == []
    assert result.code != 0
    assert verdicts(result, "orders") == ["effective"] * 4
    stated = {number for message in said.values() for number in re.findall(r"limit of ([\d,]+)", message)}
    assert stated
    documented = re.findall(r"\d[\d,]*\b", re.sub(r"(\d+) MB", r"\1 \1,000,000", LIMITS.read_text()))
    assert stated <= set(documented)


@pytest.mark.parametrize(
    ("path", "text", "words"),
    [
        ("dq-scan.toml", f"a = {nested('[', '', ']')}", "too deeply"),
        ("dq-scan.toml", f"a = {'9' * 5000}", "5000 digits"),
        ("dq-scan.toml", "#" * 5_000_001, "over the limit"),
        ("dq-scan-baseline.json", f'{{"a": {nested("[" * 9, "", "]" * 9)}}}', "too deeply"),
    ],
    ids=["deep settings", "long number", "huge settings", "deep baseline"],
)
def test_so_are_the_products_own_files(write_repo, path, text, words):
    result = dq_scan("audit", write_repo(SHOP | {path: text}), "--static")
    assert result.exit_code == 2
    assert re.match(f"Error: {path}:1: .*{words}", result.stderr)


def test_sql_that_cannot_be_finished_proves_nothing(write_repo):
    endless = "with recursive r(n) as (select 1 union all select n + 1 from r)"
    files = {
        "tests/endless.sql": f"{endless} {ORDERS}, r where n < 0 and amount < 0",
        "tests/deep.sql": f"{ORDERS} where {nested('(', 'amount < 0', ')')}",
        "tests/long.sql": f"{ORDERS} where amount in ({'1, ' * 700_000}1)",
        "soda/pattern.yml": "checks for a: [invalid_count(b) = 0: {valid regex: '((a{999}){999}){999}'}]",
        "seeds/huge.csv": "a,b\n" + "1,2\n" * 6_000_000,
    }
    tests = {test["file"]: test for test in capped_audit(write_repo(SHOP | files)).report["tests"]}
    for path in list(files)[:4]:
        assert (path, tests[path]["verdict"]) == (path, "unproven")
        assert all(proof["outcome"] == "not_run" and proof["reason"] for proof in tests[path]["proofs"])
    assert tests["tests/no_negative_amounts.sql"]["verdict"] == "effective"


def test_jobs_that_call_themselves_or_never_end(write_repo):
    steps = ["./again.sh", "make again", "while true; do :; done; dbt test", "f() { f; f; }; f; dbt test"]
    jobs = "".join(f"\n  job{n}: {{runs-on: a, steps: [run: '{step}']}}" for n, step in enumerate(steps))
    loops = ".github/workflows/loops.yml"
    files = {
        loops: f"on: push\njobs:{jobs}\n  own: {{uses: ./{loops}}}",
        ".gitlab-ci.yml": "include: .gitlab-ci.yml\na: {extends: b, script: dbt test}\nb: {extends: a}",
        "again.sh": "source again.sh\n./again.sh\n./again.sh\ndbt test",
        "Makefile": "include Makefile\nA = $(A)$(A)\nagain: again\n\t$(MAKE) again $(A)\n\tdbt test",
        "dags/grow.py": "import os\nx = 'dbt test'\nwhile True:\n    x += x * 9 ** 9 ** 9\n    os.system(x)",
    }
    jobs = capped_audit(write_repo(SHOP | files)).report["jobs"]
    assert [job["gates"] for job in jobs if job["file"] == WORKFLOW] == [4]


def test_a_link_that_cannot_be_followed_is_refused_where_it_is_needed(write_repo):
    root = write_repo(SHOP)
    needed = {"models/self.sql": "self.sql", "models/a.yml": "b.yml", "models/b.yml": "a.yml"}
    needed["models/zero.sql"] = "/dev/zero"
    for name, target in (
        needed | dict.fromkeys(("profiles.yml", "notes.md", "x.tf", "Makefile"), "../gone")
    ).items():
        (root / name).symlink_to(target)
    result = capped_audit(root)
    refused = {path: it["message"] for path, it in problems(result).items() if it["blocks"]}
    assert refused == dict.fromkeys(needed, "the link loops, leads nowhere or leaves the repository")
    assert verdicts(result, "orders") == ["effective"] * 4


def test_folders_that_loop_and_files_that_never_end_are_passed_over(write_repo):
    plain, root = write_repo(SHOP), write_repo(SHOP)
    (root / "models/up").symlink_to("..")
    for n in range(30):
        (root / f"docs/{n}").mkdir(parents=True)
        for name in "ab":
            (root / f"docs/{n}/{name}").symlink_to(f"../{(n + 1) % 30}")
    os.mkfifo(root / "models/pipe.sql")
    assert (
        capped_audit(root, "--static").report["findings"]
        == capped_audit(plain, "--static").report["findings"]
    )
