import pytest

from dq_location.model.job import Trigger
from tests.readers.jobs.python.reading import code, commands, fate, jobs

HEAD = """
    from prefect import flow, task
    from prefect_dbt import DbtCoreOperation, PrefectDbtRunner
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('PrefectDbtRunner().invoke(["build"])', "gates"),
        ('PrefectDbtRunner(raise_on_failure=False).invoke(["build"])', "hidden"),
        ('DbtCoreOperation(commands=["dbt build"]).run()', "gates"),
    ],
)
def test_a_served_flow(write_repo, body, expected):
    flow = f'@task\ndef build(): {body}\n@flow\ndef nightly(): build()\nnightly.serve(cron="0 3 * * *")'
    (job,) = jobs(write_repo({"flows.py": code(HEAD, flow)}))
    assert (job.triggers, commands(job.invocations)) == ({Trigger.SCHEDULE}, ["dbt build"])
    assert fate(job.invocations[0]) == expected
