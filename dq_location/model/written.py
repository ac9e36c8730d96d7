"""SQL as it stands in its file, before templates are rendered."""

from bisect import bisect_left
from collections import defaultdict

from msgspec import Struct


class Written(Struct, frozen=True):
    text: str
    # The line of the file on which the text starts.
    first_line: int

    def line_of(self, rendered: str, line: int) -> int:
        """The line of the file that gave a line of the rendered text.

        Lines that rendering left alone are matched in order; one that it wrote follows the last match.

        >>> written = Written("{{ config() }}\\nselect\\n{{ columns() }}\\nfrom t", first_line=1)
        >>> written.line_of("select\\na,\\nb\\nc\\nfrom t", 5)
        4
        """
        places: dict[str, list[int]] = defaultdict(list)
        for number, text in enumerate(self.text.split("\n"), self.first_line):
            places[text.strip()].append(number)
        found = self.first_line
        last, end = self.first_line - 1, self.first_line + self.text.rstrip().count("\n")
        for text in rendered.split("\n", line)[:line]:
            # Short lines, such as a lone bracket, occur anywhere.
            numbers = places.get(words) if len(words := text.strip()) > 3 else None
            if numbers and (at := bisect_left(numbers, last + 1)) < len(numbers):
                found = last = numbers[at]
            else:
                found = numbers[-1] if numbers else min(last + 1, end)
        return found
