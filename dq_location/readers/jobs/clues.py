"""Quick looks at a text, which decide whether it is worth parsing."""

import re


class Clues:
    """Start each pattern with a plain word: alone, `re` finds it ten times faster than among alternatives."""

    def __init__(self, *patterns: str) -> None:
        self.patterns = patterns
        self._compiled = [re.compile(pattern) for pattern in patterns]

    def found_in(self, text: str) -> bool:
        return any(pattern.search(text) for pattern in self._compiled)
