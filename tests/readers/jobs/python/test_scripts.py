import pytest

from dq_location.model.job import UNKNOWN, Tool
from dq_location.model.span import Span
from dq_location.readers.context import Context
from dq_location.readers.jobs.reader import read_jobs, root_scope
from dq_location.readers.tree import Tree
from tests.readers.jobs.python.reading import code, commands, fate, run

HELPER = """
    import subprocess
    class Dbt:
        def __init__(self, folder):
            self.folder = folder
        def __call__(self, *words, **flags):
            extra = [part for name, value in flags.items() for part in (f"--{name}", value)]
            subprocess.run(["dbt", *words] + extra, cwd=self.folder, check=True)
"""


def test_follows_classes_and_modules_and_keeps_the_chain(write_repo):
    script = """
        from pathlib import Path
        from tools.runner import Dbt
        def never_called():
            Dbt(".")("build")
        if __name__ == "__main__":
            Dbt(Path(__file__).parents[1] / "warehouse")("test", select="tag:%s" % "core")
    """
    files = {"bin/job.py": script, "src/tools/runner.py": HELPER, "warehouse/dbt_project.yml": ""}
    (found,) = run(write_repo(files), "bin/job.py")
    assert (found.arguments, found.directory) == (("test", "--select", "tag:core"), "warehouse")
    assert [str(link.span) for link in found.chain] == ["ci.yml:1", "bin/job.py:6", "src/tools/runner.py:7"]


ARGPARSE = """
    import argparse, subprocess
    parser = argparse.ArgumentParser()
    parser.add_argument("--select", default="marts")
    parser.add_argument("--skip-tests", action="store_true")
    options = parser.parse_args()
    subprocess.run(["dbt", "run" if options.skip_tests else "build", "-s", options.select])
"""
CLICK = """
    import click, subprocess
    @click.group()
    def cli(): ...
    @cli.command()
    @click.option("--select", default="marts")
    def run_tests(select):
        subprocess.run(["dbt", "test", "-s", select])
    @cli.command()
    def load():
        subprocess.run(["dbt", "seed"])
    cli()
"""


@pytest.mark.parametrize(
    ("script", "argv", "expected"),
    [
        (ARGPARSE, (), "dbt build -s marts"),
        (ARGPARSE, ("--select=core", "--skip-tests"), "dbt run -s core"),
        (ARGPARSE, ("--select", UNKNOWN), f"dbt build -s {UNKNOWN}"),
        (CLICK, ("run-tests", "--select", "core"), "dbt test -s core"),
        (CLICK, ("load",), "dbt seed"),
        ('import subprocess, sys\nsubprocess.run(["dbt"] + sys.argv[1:])', ("build",), "dbt build"),
    ],
)
def test_the_job_gives_the_script_its_arguments(write_repo, script, argv, expected):
    assert commands(run(write_repo({"job.py": script}), "job.py", *argv)) == [expected]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ('if vendor.flag(): argv += ["--select", "a"]', f"dbt test --select {UNKNOWN}"),
        ('argv += ["--target", os.getenv("TARGET", "dev")]', f"dbt test --target {UNKNOWN}"),
        ('if os.getenv("SKIP", "true") == "true": exit()', "dbt test"),
        ("type Words = list[str]\ndef first[T](x: T): ...", "dbt test"),
        ('argv += yaml.safe_load(open("flags.yml"))["flags"]', "dbt test --fail-fast"),
    ],
)
def test_what_only_a_run_could_tell_is_unknown(write_repo, lines, expected):
    script = code(
        'import os, subprocess, vendor, yaml\nargv = ["dbt", "test"]', lines, "subprocess.run(argv)"
    )
    assert commands(run(write_repo({"job.py": script, "flags.yml": "flags: [--fail-fast]"}))) == [expected]


@pytest.mark.parametrize(
    "script",
    [
        'import subprocess\nsubprocess.run(["dbt", "test"',
        'import subprocess, vendor\ndef go(): subprocess.run(["dbt", "test"])\nglobals()[vendor.name()]()',
        'import requests\nrequests.post("https://cloud.getdbt.com/api/v2/accounts/1/jobs/2/run/")',
        "from subprocess import run\n"
        + "".join(f"{' ' * n}for x{n} in range(40):\n" for n in range(6))
        + " " * 6
        + "x = 1",
    ],
)
def test_what_cannot_be_followed_is_opaque(write_repo, script):
    assert [found.tool for found in run(write_repo({"job.py": script}))] == [Tool.OPAQUE]


def test_bad_python_is_reported_with_its_line(write_repo):
    root = write_repo({"job.py": "from subprocess import run\nx = = 1\n", "Dockerfile": "CMD python job.py"})
    assert [problem.span for problem in read_jobs(Context(Tree(root))).problems] == [Span("job.py", 2)]


def test_cycles_and_doubling_end(write_repo):
    script = code(
        "import subprocess\nfrom a import name\ndef again(x): return again(x + x)\ntext = again(name)",
        'word = "ab"\n' + "word = word + word\n" * 60 + "while True:\n    subprocess.run(['dbt', 'test'])",
    )
    root = write_repo({"job.py": script, "a.py": "from b import name", "b.py": "from a import name"})
    assert commands(run(root)) == ["dbt test"]


def test_a_function_handed_to_a_library_is_in_doubt(write_repo):
    script = """
        import subprocess, pool
        def go(tag): subprocess.check_call(["dbt", "test", "-s", tag])
        pool.submit(go, "a")
    """
    (found,) = run(write_repo({"job.py": script}))
    assert (found.arguments[-1], fate(found)) == ("a", "in doubt")


def test_an_import_from_a_folder_that_is_itself_a_package(write_repo):
    helper = "import os\ndef go(): os.system('dbt test')"
    files = {"job.py": "from checks.dbt import go\ngo()", "src/__init__.py": "", "src/checks/dbt.py": helper}
    assert commands(run(write_repo(files))) == ["dbt test"]


def test_a_text_never_takes_the_none_that_a_condition_rules_out(write_repo):
    script = "import os\ntag = 'a' if os.getenv('A') else None\nif tag: os.system(f'dbt test -s {tag}')"
    assert commands(run(write_repo({"job.py": script}))) == ["dbt test -s a"]


def test_a_script_is_read_again_when_a_variable_that_it_uses_differs(write_repo):
    root = write_repo({"job.py": "import os\nos.system('dbt test -s ' + os.environ['TAG'])"})
    found = root_scope(Tree(root)).shell("TAG=a python job.py; TAG=b python job.py", Span("run.sh"))
    assert commands(found) == ["dbt test -s a", "dbt test -s b"]


def test_a_loop_that_may_stop_early_still_runs_each_command(write_repo):
    script = """
        import os
        tags, turn = ["a", "b"], 0
        while turn < 2:
            if os.getenv("STOP"): break
            os.system(f"dbt test -s {tags[turn]}")
            turn += 1
    """
    assert commands(run(write_repo({"job.py": code(script)}))) == ["dbt test -s a", "dbt test -s b"]


def test_module_and_inline_code(write_repo):
    script = 'import os\nos.system("dbt build")\n'
    root = write_repo({"pkg/__main__.py": b"\xef\xbb\xbf" + script.replace("\n", "\r\n").encode()})
    assert commands(run(root, "-m", "pkg")) == commands(run(root, "-c", script)) == ["dbt build"]


def test_the_script_never_runs(write_repo):
    root = write_repo(
        {"job.py": 'import os, pathlib\npathlib.Path(__file__).unlink()\nos.system("dbt test")'}
    )
    assert commands(run(root)) == ["dbt test"]
    assert (root / "job.py").exists()


def test_a_function_that_the_repositorys_own_pool_runs(write_repo):
    pool = """
        from concurrent.futures import ThreadPoolExecutor
        def work(tasks): tasks[0]()
        def start(function): ThreadPoolExecutor().submit(work, [function])
    """
    job = "import subprocess, pool\npool.start(lambda: subprocess.run(['dbt', 'test'], check=True))\n"
    assert commands(run(write_repo({"pool.py": code(pool), "job.py": job}))) == ["dbt test"]


@pytest.mark.parametrize(
    ("function", "call", "runs"),
    [
        ("def check(): yield {}", "check()", False),
        ("def check(): yield {}", "list(check())", True),
        ("({} for _ in [1])", "", False),
        ("checks = ({} for _ in [1])", "", False),
        ("checks = ({} for _ in [1])", "list(checks)", True),
        ("async def check(): {}", "check()", False),
        ("async def check(): {}", "asyncio.run(check())", True),
        ("def check():\n  def rows(): yield 1\n  {}", "check()", True),
    ],
)
def test_a_generator_or_coroutine_runs_only_when_it_is_taken_up(write_repo, function, call, runs):
    body = function.format('subprocess.run(["dbt", "test"], check=True)')
    found = run(write_repo({"job.py": code("import asyncio, subprocess", body, call)}))
    assert commands(found) == (["dbt test"] if runs else [])


@pytest.mark.parametrize(("command", "sure"), [('["dbt", "test"]', False), ('"dbt test"', True)])
def test_a_shell_is_given_only_the_first_word_of_a_list(write_repo, command, sure):
    script = f"import subprocess\nsubprocess.run({command}, shell=True, check=True)"
    (found,) = run(write_repo({"job.py": script}))
    assert bool(found.unread) != sure
