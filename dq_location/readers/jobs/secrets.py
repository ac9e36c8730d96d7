"""A command is quoted with its variables filled in, where nothing shows any longer which were secret."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from dq_location.model.job import Invocation, Job
from dq_location.model.secrets import is_secret, masked_command, secrets_in
from dq_location.model.values import replace
from dq_location.readers.tree import Tree, Unreadable


def with_secrets_known(jobs: Iterable[Job], tree: Tree) -> Iterator[Job]:
    @cache
    def declared(file: str) -> frozenset[str]:
        with suppress(Unreadable):
            return secrets_in(tree.text(file))
        return frozenset()

    return (replace(job, invocations=tuple(_knowing(it, declared) for it in job.invocations)) for job in jobs)


def _knowing(call: Invocation, declared: Callable[[str], frozenset[str]]) -> Invocation:
    known = {value for name, value in call.environment.items() if is_secret(name, value)}
    known.update(*(declared(place.span.file) for place in call.chain))
    secrets = frozenset(it for it in known if any(it in place.note for place in call.chain))
    if not secrets:
        return call
    chain = tuple(replace(place, note=masked_command([place.note], secrets)) for place in call.chain)
    return replace(call, chain=chain, secrets=secrets)
