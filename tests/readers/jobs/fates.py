"""What the jobs of a repository reach, and what becomes of each command's failure."""

from dq_location.model.proof import Outcome
from dq_location.model.span import Span
from dq_location.oracles.job_failure import job_failure
from dq_location.readers.context import Context
from dq_location.readers.jobs.reader import read_jobs, root_scope
from dq_location.readers.jobs.scope import Shell
from dq_location.readers.tree import Tree

GATES, HIDDEN, UNKNOWN = Outcome.CAUGHT, Outcome.SURVIVED, Outcome.NOT_RUN


def jobs(root):
    return read_jobs(Context(Tree(root))).jobs


def calls(root):
    return [call for job in jobs(root) for call in job.invocations]


def script(root, text, *flags):
    return root_scope(Tree(root)).shell(text, Span("run.sh"), Shell(flags))


def commands(found):
    return [" ".join((call.tool.value, *call.arguments)) for call in found]


def fate(found, **options):
    """Of the one test command among them."""
    (outcome,) = {job_failure(call, **options).outcome for call in found if call.arguments[:1] != ("run",)}
    return outcome


def triggers(root):
    return {trigger.value for job in jobs(root) for trigger in job.triggers}
