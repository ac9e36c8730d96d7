from textwrap import dedent

from dq_location.model.span import Span
from dq_location.readers.jobs.python.reader import follow_python, orchestrated_jobs
from dq_location.readers.jobs.reader import root_scope
from dq_location.readers.tree import Tree


def code(*parts):
    return "\n".join(dedent(part).strip("\n") for part in parts) + "\n"


def run(root, *argv):
    return follow_python(argv or ("job.py",), Span("ci.yml"), root_scope(Tree(root)))


def jobs(root):
    return list(orchestrated_jobs(root_scope(Tree(root))))


def invocations(root):
    return [invocation for job in jobs(root) for invocation in job.invocations]


def fate(invocation):
    return "gates" if not invocation.tolerated else "in doubt" if invocation.doubt else "hidden"


def commands(found):
    return [" ".join((one.tool.value, *one.arguments)) for one in found]
