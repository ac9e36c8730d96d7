"""Copies a value with some of its fields changed, as `copy.replace` does from Python 3.13 on.

An audit builds, hashes and pickles millions of frozen values, so they are msgspec's structs, which do that
ten times as fast as dataclasses. A dataclass is for an object with state, or with a field to leave out.
"""

import dataclasses
from typing import TYPE_CHECKING

from msgspec import Struct, structs

if TYPE_CHECKING:
    # mypy checks the names and types of the changes for this function alone.
    from dataclasses import replace as replace
else:

    def replace(value, /, **changes):
        return (structs.replace if isinstance(value, Struct) else dataclasses.replace)(value, **changes)
