"""From drafts to edits, from edits to new contents, and from those to a diff."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from difflib import unified_diff

from dq_location.fixes.files import Files
from dq_location.fixes.workbench import Draft, Member, Workbench
from dq_location.fixes.yaml.document import Change
from dq_location.fixes.yaml.edits import edits_of
from dq_location.model.remedy import Edit
from dq_location.model.values import replace

_BOM = "\ufeff"
_HUNK_HEADER = re.compile(r"^@@ .*", re.MULTILINE)


def edits_for(drafts: Iterable[Draft], bench: Workbench) -> tuple[Edit, ...]:
    """In the order of the text, with the offsets and line endings of the files as they are stored.

    Of two edits that overlap only the first is kept, so the other draft fails its proof.
    """
    changes: dict[str, list[Change]] = defaultdict(list)
    edits: dict[str, list[Edit]] = defaultdict(list)
    lists: dict[Member, dict[str, None]] = defaultdict(dict)
    for change in (change for draft in drafts for change in draft.changes):
        if isinstance(change, Change):
            changes[change.file].append(change)
        elif isinstance(change, Member):
            lists[replace(change, text="")][change.text] = None
        elif change not in edits[change.file]:
            edits[change.file].append(change)
    for new, members in lists.items():
        edits[new.file].append(Edit(new.file, new.at, new.at, new.opening + ", ".join(members) + new.closing))
    for file, wanted in changes.items():
        edits[file] += edits_of(bench.document(file), wanted)
    return tuple(edit for file in sorted(edits) for edit in _stored(edits[file], _before(file, bench.files)))


def applied(edits: Iterable[Edit], files: Files) -> dict[str, str]:
    """The new contents of each file that changes."""
    by_file = defaultdict(list)
    for edit in edits:
        by_file[edit.file].append(edit)
    contents = {}
    for file, own in by_file.items():
        before, pieces, done = _before(file, files), [], 0
        for edit in own:
            pieces += [before[done : edit.start], edit.text]
            done = edit.end
        if (after := "".join([*pieces, before[done:]])) != before:
            contents[file] = after
    return contents


def diff_of(contents: Mapping[str, str], files: Files, earlier: Mapping[str, str] | None = None) -> str:
    """A unified diff that `git apply` and `patch -p1` accept, once the files have any `earlier` contents."""
    lines: list[str] = []
    for file in sorted(contents):
        before = (
            earlier[file] if earlier and file in earlier else files.verbatim(file) if file in files else None
        )
        old, new = "/dev/null" if before is None else _in_header(f"a/{file}"), _in_header(f"b/{file}")
        if before == contents[file] and file not in files:
            lines += [f"--- {old}\n", f"+++ {new}\n", *_requiring(_lines(before))]
        lines += unified_diff(_lines(before or ""), _lines(contents[file]), old, new)
    return "".join(it if it.endswith("\n") else f"{it}\n\\ No newline at end of file\n" for it in lines)


def diffs_in_turn(patches: Iterable[Iterable[Draft]], bench: Workbench) -> Iterator[str]:
    """Each is against the files as those before it leave them, so that all apply, in this order."""
    changes: dict[str, list[Change | Edit | Member]] = defaultdict(list)
    earlier: dict[str, str] = {}
    for drafts in patches:
        own = [change for draft in drafts for change in draft.changes]
        for change in own:
            changes[change.file].append(change)
        so_far = (Draft(tuple(changes[file])) for file in {change.file for change in own})
        contents = applied(edits_for(so_far, bench), bench.files)
        yield diff_of(contents, bench.files, earlier)
        earlier |= contents


def same_changes(diff: str, other: str) -> bool:
    """Whether they differ at most in their line numbers, which `git apply` and `patch` make up for."""
    return _HUNK_HEADER.sub("", diff) == _HUNK_HEADER.sub("", other)


def _requiring(lines: list[str]) -> list[str]:
    """A hunk that changes nothing. It keeps a patch from applying without a new file that it needs."""
    first, *context = lines[:4]
    size = len(context) + 1
    return [f"@@ -1,{size} +1,{size} @@\n", f"-{first}", f"+{first}", *(f" {it}" for it in context)]


def _in_header(path: str) -> str:
    r"""As git writes a name: in quotes if it has odd bytes, and ended by a tab if it has spaces.

    >>> print(_in_header("a/x\ny.yml"))
    "a/x\012y.yml"
    """
    if path.isprintable():
        return path + "\t" * (" " in path)
    octal = re.sub(rb"[^\w./-]", lambda byte: b"\\%03o" % ord(byte[0]), path.encode(errors="surrogateescape"))
    return f'"{octal.decode()}"'


def _before(file: str, files: Files) -> str:
    return files.verbatim(file) if file in files else ""


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _stored(edits: list[Edit], verbatim: str) -> Iterator[Edit]:
    mark = int(verbatim.startswith(_BOM))
    # Where, in the text that writers see, each line that lost a carriage return ends.
    returns = [found.start() - mark - count for count, found in enumerate(re.finditer("\r\n", verbatim))]
    ending = "\r\n" if 2 * len(returns) > verbatim.count("\n") else "\n"
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start >= done:
            done = edit.end
            start, end = (mark + offset + bisect_left(returns, offset) for offset in (edit.start, edit.end))
            yield Edit(edit.file, start, end, edit.text.replace("\n", ending))
