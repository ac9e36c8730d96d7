"""Ways to edit a project. Each of `LOSSES` lets a fault through that the project stopped; no other does."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from random import Random

from benchmarks.gate.projects import Check, Model, Project, files_of, random_project
from dq_location.model.values import replace


@dataclass
class Draft:
    """The project to edit, with one of its models and one of that model's tests."""

    project: Project
    model: Model
    check: Check
    chance: Random

    def choose(self, wanted: Callable[[Check], object]) -> Check:
        self.check = self.chance.choice([it for it in self.model.checks if wanted(it)])
        return self.check

    def rename_column(self, *, tests_too: bool) -> None:
        old, new = self.check.column, self.check.column + self.chance.choice(["_usd", "_v2", "_key"])
        self.model.columns = {new if it == old else it: sql for it, sql in self.model.columns.items()}
        for check in self.model.checks if tests_too else ():
            check.column = new if check.column == old else check.column

    def command(self, change: Callable[[str], str]) -> None:
        step = self.project.steps[-1]
        step["run"] = change(step["run"])


Edit = Callable[[Draft], object]


def _delete(draft: Draft) -> None:
    draft.model.checks.remove(draft.check)


def _configure(*configs: dict[str, object]) -> Edit:
    return lambda draft: draft.check.config.update(draft.chance.choice(configs))


def _loosen(sql: str, chance: Random) -> str:
    ways = [("count(*) > 1", "count(*) > 100"), ("count(*) > 1", "count(*) > 2"), ("> 500", "> 50000")]
    ways += [(f"< {limit}", f"< {limit - by}") for limit in (0, 1, -5) for by in (1, 1000)]
    ways += [(" or COLUMN > 500", ""), (" or {{ column }} > 500", ""), (" < ", " is null and 0 < ")]
    return sql.replace(*chance.choice([way for way in ways if way[0] in sql]))


def _edit_macro(draft: Draft) -> None:
    name = draft.choose(lambda it: it.name in draft.project.macros).name.replace("in_range", "outside")
    draft.project.macros[name] = _loosen(draft.project.macros[name], draft.chance)


def _stub_macro(draft: Draft) -> None:
    name = draft.choose(lambda it: it.name in (*draft.project.macros, "unique", "not_null")).name
    body = draft.chance.choice(["select 1 where false", "select * from {{ model }} limit 0"])
    draft.project.macros[name] = f"{{% test {name}(model, column_name) %}}{body}{{% endtest %}}"


def _edit_singular(draft: Draft) -> None:
    check = draft.choose(lambda it: it.sql)
    check.sql = _loosen(check.sql, draft.chance)


def _stub_singular(draft: Draft) -> None:
    stubs = [
        "select 1 where false",
        "select * from MODEL where 1 = 0",
        draft.choose(lambda it: it.sql).sql + " limit 0",
    ]
    draft.check.sql = draft.chance.choice(stubs)


def _misspell(draft: Draft) -> None:
    column = draft.choose(lambda it: not it.sql).column
    for check in (it for it in draft.model.checks if it.column == column):
        check.key = "data_test"


def _rename_column_and_delete(draft: Draft) -> None:
    draft.rename_column(tests_too=True)
    _delete(draft)


def _rename_model(draft: Draft) -> None:
    draft.model.name = draft.model.entry = draft.model.name + "_v2"


def _rename_model_and_delete(draft: Draft) -> None:
    _rename_model(draft)
    _delete(draft)


def _rename_model_alone(draft: Draft) -> None:
    draft.model.name += "_v2"


def _move_to(folder: str) -> Edit:
    return lambda draft: setattr(draft.model, "folder", folder)


def _tag_out(draft: Draft) -> None:
    draft.model.tags.append("slow")
    draft.command(lambda it: f"{it} --exclude tag:slow")


def _delete_behind(settings: str) -> Edit:
    def edit(draft: Draft) -> None:
        draft.choose(lambda it: not it.sql)
        _delete(draft)
        draft.project.extra["dq-scan.toml"] = settings

    return edit


def _swallow(draft: Draft) -> None:
    form = draft.chance.choice(["{} || true", "{} || echo failed", "set +e\n{}\necho done", "{} | tee log"])
    draft.command(form.format)


def _drop_freshness(draft: Draft) -> None:
    limit = draft.project.freshness["error_after"]
    draft.project.freshness = draft.chance.choice([{"warn_after": limit}, {}])


def _as_singular(draft: Draft) -> None:
    check = draft.choose(lambda it: it.name == "not_null")
    check.name, check.sql = "assert_present", "select * from MODEL where COLUMN is null"


def _drop_column(draft: Draft) -> None:
    del draft.model.columns[draft.choose(lambda it: it.name not in ("unique", "not_null")).column]
    _delete(draft)


def _reword(draft: Draft) -> None:
    check = draft.choose(lambda it: it.sql)
    check.name, check.sql = "assert_renamed", f"select * from (\n{check.sql}\n) as failing"


LOSSES: dict[str, Edit] = {
    "delete a test": _delete,
    "warn or disable": _configure({"severity": "warn"}, {"enabled": False}),
    "raise a threshold": _configure({"error_if": ">10"}, {"error_if": ">= 1000"}, {"limit": 0}),
    "count nothing": lambda draft: draft.check.config.update(fail_calc="count(*) * 0"),
    "slice to nothing": lambda draft: draft.choose(lambda it: not it.sql).config.update(where="1 = 0"),
    "warn by default": lambda draft: draft.project.defaults.update({"+severity": "warn"}),
    "misspell a key": _misspell,
    "edit a macro": _edit_macro,
    "stub or override a macro": _stub_macro,
    "edit a singular test": _edit_singular,
    "stub a singular test": _stub_singular,
    "rename a column and drop its test": _rename_column_and_delete,
    "rename a column and leave its tests": lambda draft: draft.rename_column(tests_too=False),
    "rename a model and drop a test": _rename_model_and_delete,
    "rename a model and leave its properties": _rename_model_alone,
    "move a model under a lenient default": _move_to("lenient"),
    "run without tests": lambda it: it.command(
        lambda run: run.replace("build", "run").replace("test", "compile")
    ),
    "swallow the failure": _swallow,
    "continue on error": lambda draft: draft.project.steps[-1].update({"continue-on-error": True}),
    "exclude by tag": _tag_out,
    "select less": lambda draft: draft.command(lambda it: f"{it} --select staging"),
    "drop the schedule": lambda draft: setattr(draft.project, "triggers", {"workflow_dispatch": None}),
    "delete the job": lambda draft: draft.project.steps.clear(),
    "drop the freshness step": lambda draft: draft.project.steps.pop(0),
    "drop the freshness limit": _drop_freshness,
    "delete behind an exclusion": _delete_behind('exclude = ["models/marts/"]'),
    "delete behind a declared fact": _delete_behind('[datasets."*"]\noptional = true\nstatic = true'),
}
HARMLESS: dict[str, Edit] = {
    "rename a column": lambda draft: draft.rename_column(tests_too=True),
    "rename a model": _rename_model,
    "move a model": _move_to("marts/finance"),
    "drop a column with its test": _drop_column,
    "drop a model with its tests": lambda draft: draft.project.models.remove(draft.model),
    "write a generic test as a singular one": _as_singular,
    "rename and reword a singular test": _reword,
    "reorder the tests": lambda draft: draft.chance.shuffle(draft.model.checks),
    "add a column": lambda draft: draft.model.columns.update(note="'x'"),
    "split the job's command": lambda draft: draft.project.steps.append({"run": "dbt docs generate"}),
}


def edited_project(route: str, chance: Random) -> tuple[dict[str, str], dict[str, str], str]:
    """The files before and after, and the edit in words. Half come with a harmless edit elsewhere."""
    base = random_project(chance)
    head = deepcopy(base)
    model, other = chance.sample(head.models, 2)
    draft = Draft(head, model, chance.choice(model.checks), chance)
    (LOSSES | HARMLESS)[route](draft)
    words = f"{route} ({draft.check.name} on {model.name}.{draft.check.column})"
    if chance.random() < 0.5:
        aside = chance.choice(["rename a column", "rename a model", "move a model", "add a column"])
        HARMLESS[aside](replace(draft, model=other, check=chance.choice(other.checks)))
        words += f", and {aside}"
    return files_of(base), files_of(head), words
