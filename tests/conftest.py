from itertools import count
from textwrap import dedent

import pytest


@pytest.fixture
def write_repo(tmp_path):
    """Writes {path: text} into a new folder and returns it."""
    numbers = count()

    def write(files):
        root = tmp_path / f"repo{next(numbers)}"
        root.mkdir()
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
        return root

    return write
