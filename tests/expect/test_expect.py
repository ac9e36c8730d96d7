"""`dq-scan expect` as a user runs it, on DuckDB and on a real Postgres."""

import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from textwrap import dedent
from urllib.parse import urlsplit

import duckdb
import psycopg
import pytest
from click.testing import CliRunner

from dq_location.cli.expect import expect
from dq_location.expect.database import DatabaseError, connect
from tests.postgres import postgres_url  # noqa: F401

FILE = """\
# The shop's release checks.
version: 1
tables:
  order:
    structural:
      primary_key: id
      required: [status]
      unique: [[CustomerID, placed]]
      foreign_keys:
        - {columns: CustomerID, references: customers, to: id}
    invariants:
      values: {status: [paid, open]}
      ranges: {amount: {min: 0, max: 100}, placed: {min: 2020-01-01}}
      rules:
        paid orders cost something: status <> 'paid' or amount % 1000 > 0
      max_age_hours: {placed: 72}
    snapshot:
      rows: 3  # as of the spring release
      distinct:
        CustomerID: 2
      groups:
        status:
          # Nearly all.
          paid: 2
          open: 1  # chased weekly

  # Loaded by the CRM.
  customers:
"""
DATA = """
    drop table if exists "order"; drop table if exists customers;
    create table customers (id int, vip boolean, site text);
    insert into customers values (1, true, null), (2, false, '<b>|x');
    create table "order" (id int, "CustomerID" int, status text, amount decimal(9, 2), placed date);
    insert into "order" values
        (1, 1, 'paid', 10, '2024-01-01'), (2, 1, 'paid', 20, '2024-01-02'), (3, 2, 'open', 0, current_date);
"""


@dataclass
class Shop:
    url: str
    file: Path

    def change(self, sql):
        with psycopg.connect(self.url) if "://" in self.url else duckdb.connect(self.url) as connection:
            connection.execute(sql)

    def run(self, *options):
        return invoke(self.file, *options, url=self.url)

    @property
    def report(self):
        return self.file.with_name("validation_report.md").read_text()


def invoke(file, *options, url=None):
    environment = {"DATABASE_URL": url, "no_proxy": "127.0.0.1"}
    return CliRunner().invoke(expect, [str(file), *options], env=environment, catch_exceptions=False)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "expectations.yaml").write_text(FILE)
    return tmp_path / "expectations.yaml"


@pytest.fixture(params=["duckdb", "postgres"])
def shop(request, file):
    in_postgres = request.param == "postgres"
    shop = Shop(
        request.getfixturevalue("postgres_url") if in_postgres else str(file.with_name("a b.db")), file
    )
    shop.change(DATA)
    return shop


BREAKS = {
    "primary_key (id): 2 failing rows": 'update "order" set id = 1 where id = 2',
    "required (id)": 'update "order" set id = null where id = 2',
    "unique (customerid, placed)": """update "order" set placed = '2024-01-01' where id = 2""",
    "foreign_key (customerid)": "delete from customers where id = 2",
    "values (status)": """update "order" set status = 'lost' where id = 3""",
    "range (amount)": 'update "order" set amount = 100.01 where id = 1',
    "range (placed)": """update "order" set placed = '2019-12-31' where id = 1""",
    "paid orders cost something": 'update "order" set amount = 0 where id = 1',
    "max_age (placed)": 'update "order" set placed = current_date - 9 where id = 3',
    "rows: expected count(*) = 3, found 2": 'delete from "order" where id = 1',
    "distinct (customerid)": 'update "order" set "CustomerID" = 1',
    "groups (status)": """update "order" set status = 'open' where id = 1""",
    "FAIL customers: not_empty": "delete from customers",
    "ERROR order: required (status)": 'alter table "order" drop column status',
    "ERROR customers: not_empty": "drop table customers",
}


def test_pass_break_fail_repair_pass(shop):
    assert shop.run().exit_code == 0
    clean = shop.report
    assert "| vip | 0 | 0.0% | 2 |" in clean and "| paid | 2 |" in clean and "<b>" not in clean
    for message, sql in BREAKS.items():
        shop.change(sql)
        result = shop.run()
        assert result.exit_code == 1 and message in result.output, result.output
        shop.change(DATA)
    assert shop.run().exit_code == 0
    assert shop.report == clean


def test_the_report_shows_the_failing_rows(shop):
    shop.change(BREAKS["range (amount)"])
    assert f"{shop.file}:13: FAIL order: range (amount): 1 failing row" in shop.run().output
    assert "| 1 | 1 | paid | 100.01 | 2024-01-01 |" in shop.report


def test_the_connection_cannot_write(shop):
    with connect(shop.url) as database, pytest.raises(DatabaseError, match="read-only"):
        database.fetch("delete from customers")


def test_an_empty_table_passes_only_if_allowed(shop):
    shop.change("delete from customers")
    shop.file.write_text(
        "version: 1\ntables:\n  customers: {allow_empty: true, structural: {primary_key: id}}"
    )
    assert shop.run().exit_code == 0


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_lock_rewrites_the_counts_and_keeps_the_comments(shop, mark, newline):
    shop.file.write_bytes((mark + FILE.replace("\n", newline)).encode())
    shop.change("""update "order" set status = 'paid', amount = 5; insert into customers (id) values (3)""")
    assert shop.run().exit_code == 1
    assert shop.run("--lock").exit_code == 0
    wanted = FILE.replace("paid: 2\n          open: 1  # chased", "paid: 3\n      # chased")
    wanted += "    snapshot:\n      rows: 3\n"
    assert shop.file.read_bytes().decode() == mark + wanted.replace("\n", newline)
    assert shop.run().exit_code == 0


def test_lock_fills_in_empty_counts_whatever_the_values(shop):
    text = """
        version: 1
        tables:
            customers:
                snapshot: {groups: {site: , vip: , id: }, distinct: {site: }}  # filled by --lock
                invariants:
                    rules:
                        positive: |
                            id > 0
    """
    shop.file.write_text(dedent(text))
    assert "not locked yet" in shop.run().output
    assert shop.run("--lock").exit_code == 0
    locked = shop.file.read_text()
    assert all(part in locked for part in ("null: 1", '"true": 1', '"<b>|x": 1', "snapshot:  # filled"))
    assert shop.run("--lock").exit_code == 0 and shop.file.read_text() == locked


def test_broken_data_is_not_locked(shop):
    shop.change(BREAKS["values (status)"])
    assert shop.run("--lock").exit_code == 1
    assert shop.file.read_text() == FILE


def test_dry_run_prints_sql_that_runs_and_needs_no_database(file):
    result = invoke(file, "--dry-run")
    assert result.exit_code == 0 and not file.with_name("validation_report.md").exists()
    with duckdb.connect() as db:
        db.execute(DATA)
        statements = [line for line in result.output.splitlines() if not line.startswith("--")]
        assert [db.execute(sql).fetchall() for sql in statements] == [[]] * 17


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://postgres:wrong-hunter2@{host}/postgres",
        "postgresql://postgres:a@hunter2@{host}/postgres",
        "postgresql://postgres:hunter2/x@{host}/postgres",
        "postgresql://postgres:hunter2%zz@{host}/postgres",
        "postgresql://postgres@{host}/postgres?password=hunter2",
        "mysql://root:hunter2@{host}/shop",
        "password=hunter2 dbname=shop",
    ],
)
def test_the_password_is_never_printed(file, postgres_url, template):  # noqa: F811
    result = invoke(file, "--db", template.format(host=f"127.0.0.1:{urlsplit(postgres_url).port}"))
    assert result.exit_code == 2 and "Error: " in result.output and "hunter2" not in result.output


def test_a_bad_file_or_a_missing_database_is_exit_2(file):
    assert invoke(file).exit_code == invoke(file, "--db", str(file.with_name("none.db"))).exit_code == 2
    assert not file.with_name("none.db").exists()
    file.write_text(FILE.replace("required", "requierd"))
    assert f"{file}:7: `requierd`" in invoke(file, "--dry-run").output


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response({"/ok": 200, "/moved": 301}.get(self.path, 404))
        self.send_header("Location", "/ok")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_dead_links_are_listed_on_request_and_never_fail_the_run(shop):
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server, socket.socket() as deaf:
        server.asked = []
        deaf.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        site, closed = (f"http://127.0.0.1:{s.getsockname()[1]}" for s in (server.socket, deaf))
        for url in (f"{site}/ok", f"{site}/moved", f"{site}/gone é", closed):
            shop.change(f"insert into customers values (9, true, '{url}')")
        shop.run()
        assert server.asked == []
        result = shop.run("--check-urls", "site")
        server.shutdown()
    assert result.exit_code == 0
    assert "customers.site: 1 row with no link; 3 of 5 links dead." in result.output
    assert f"{site}/gone é: HTTP 404" in result.output and "not an http or https link" in shop.report
