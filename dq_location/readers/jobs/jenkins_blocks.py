"""The nested blocks of a Jenkinsfile, and which of them let the steps inside run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from msgspec import Struct

from dq_location.model.job import UNKNOWN
from dq_location.model.span import Location, Span
from dq_location.readers.jobs.conditions import Decision, all_of, any_of, decide
from dq_location.readers.vocabulary import Vocabulary

STRING = r"""'''.*?'''|\"\"\".*?\"\"\"|'(?:\\.|[^'\\\n])*'|"(?:\\.|\$\{[^}\n]*\}|[^"\\\n])*\""""
TOKEN = re.compile(
    rf"(?P<comment>//[^\n]*|/\*.*?\*/)|(?P<string>{STRING})|(?P<step>\b(?:sh|bat|pwsh|powershell)\b)|[{{}}]",
    re.DOTALL,
)
BLOCKS = Vocabulary(
    "block of a Jenkinsfile",
    modelled="""pipeline stage when options dir withEnv if else try catchError warnError failure unstable
        aborted unsuccessful regression""",
    harmless="""stages steps script node parallel matrix axes excludes agent environment parameters triggers
        tools libraries post always success cleanup finally timeout retry timestamps ansiColor lock ws wrap
        sshagent container podTemplate inside with* configFileProvider for each eachWithIndex""",
)
OPTIONS = Vocabulary(
    "option of a Jenkins pipeline",
    harmless="""timeout retry timestamps ansiColor buildDiscarder logRotator disable* skipDefaultCheckout
        quietPeriod skipStagesAfterUnstable parallelsAlwaysFailFast preserveStashes checkoutToSubdirectory
        durabilityHint lock newContainerPerStage gitLabConnection""",
)
# The steps under these run only once something else has failed.
_ON_FAILURE = ("failure", "unstable", "aborted", "unsuccessful", "regression", "catch")
_ON_THE_EVENT = re.compile(r"\s*(branch|changeRequest|changeset|triggeredBy|tag|buildingTag|before\w+|$)")
_OCCASIONAL = re.compile(r"(env\.)?(BRANCH_NAME|CHANGE_|GIT_|TAG_NAME|BUILD_)|currentBuild|isunix|fileexists")
_ELSE = re.compile(r"\s*else\b")
_HEADER = re.compile(r"(\w+)\s*(\((?:[^()]|\([^()]*\))*\))?\s*$")


@dataclass(eq=False)
class Block:
    name: str
    # What stands in brackets after its name.
    arguments: str
    span: Span
    start: int
    end: int = 0
    children: list["Block"] = field(default_factory=list)

    def inside(self, text: str) -> str:
        return text[self.start + 1 : self.end - 1]


def blocks_of(text: str, file: str) -> Block:
    """The whole text, as the block that holds all others."""
    opened = [Block("pipeline", "", Span(file), -1, len(text) + 1)]
    for token in TOKEN.finditer(text):
        if token[0] == "{":
            header = _HEADER.search(text[max(0, token.start() - 1000) : token.start()])
            name, arguments = header.groups("") if header else ("", "")
            span = Span(file, text.count("\n", 0, token.start()) + 1)
            opened.append(Block(name, arguments, span, token.start()))
            opened[-2].children.append(opened[-1])
        elif token[0] == "}" and opened[1:]:
            opened.pop().end = token.end()
    return opened[0]


def around(root: Block, position: int) -> list[Block]:
    """From the outermost."""
    path = [root]
    while inner := next((block for block in path[-1].children if block.start < position < block.end), None):
        path.append(inner)
    return path


class Pipeline(Struct, frozen=True):
    text: str
    variables: Mapping[str, str]

    def conditions(self, path: Sequence[Block]) -> Iterator[tuple[Decision, Span]]:
        for parent, block in pairwise(path):
            earlier = parent.children[: parent.children.index(block)]
            if block.name in _ON_FAILURE:
                yield Decision(False), block.span
            elif block.name == "if":
                yield self._holds(block.arguments), block.span
            for before, after in reversed(list(pairwise([*earlier, block]))):
                if before.name != "if" or not _ELSE.match(self.text, before.end, after.start):
                    break
                yield ~self._holds(before.arguments), before.span
            yield from ((self._when(one), one.span) for one in block.children if one.name == "when")

    def unread(self, path: Sequence[Block]) -> Iterator[Location]:
        """The blocks around a step, and the directives of its stages, that are not known."""
        for block in path[1:]:
            directives = block.children if block.name == "pipeline" or _is_declarative(block) else []
            for one in (block, *directives):
                own = re.search(rf"\b(def|void) +{one.name}\(", self.text)
                yield from BLOCKS.unread([one.name] if one.name and not own else [], one.span)
                if one.name == "options":
                    code = re.sub(STRING, "", one.inside(self.text))
                    yield from OPTIONS.unread(re.findall(r"(?m)(?:^|;)\s*(\w+)\b(?!\s*:)", code), one.span)

    def _when(self, block: Block) -> Decision:
        if block.name == "expression":
            return self._holds(re.sub(r"\breturn\b|;", "", block.inside(self.text)))
        own = block.inside(self.text)
        for child in block.children:
            own = re.sub(rf"{child.name}\s*\{{{re.escape(child.inside(self.text))}\}}", "", own)
        lines = filter(str.strip, re.split(r"[\n;]", own))
        parts = [*map(self._when, block.children), *map(self._built_in, lines)]
        if block.name == "not":
            return ~all_of(parts)
        return any_of(parts) if block.name == "anyOf" else all_of(parts)

    def _built_in(self, line: str) -> Decision:
        if compared := re.fullmatch(r"\s*environment\W+name\W+(\w+)\W+value\W+(\w*)\W+", line):
            return self._holds(f"{compared[1]} == '{compared[2]}'")
        return Decision(None, () if _ON_THE_EVENT.match(line) else (line.split()[0],))

    def _holds(self, expression: str) -> Decision:
        def lookup(name: str) -> object:
            value = self.variables.get(name.rpartition(".")[2], UNKNOWN)
            return {"true": True, "false": False}.get(value, value)

        return decide(expression.strip(), lookup, _OCCASIONAL)


def _is_declarative(block: Block) -> bool:
    return block.name == "stage" and any(
        one.name in ("steps", "stages", "parallel") for one in block.children
    )
