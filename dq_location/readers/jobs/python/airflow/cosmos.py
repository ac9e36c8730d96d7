"""The dbt commands that stand for the tasks which Cosmos renders."""

from collections.abc import Iterator

from dq_location.model.job import UNKNOWN, Invocation, Tool
from dq_location.model.span import Location
from dq_location.model.values import replace
from dq_location.readers.dbt.runs.orchestrated import divided_by
from dq_location.readers.jobs.python.airflow import dbt
from dq_location.readers.jobs.python.airflow.rendering import Rendering
from dq_location.readers.jobs.python.airflow.states import State, state_under
from dq_location.readers.jobs.python.airflow.tasks import Task
from dq_location.readers.jobs.python.airflow.words import DAG, GROUP
from dq_location.readers.jobs.python.commands import run_tool
from dq_location.readers.jobs.python.keywords import as_arguments, unread_arguments
from dq_location.readers.jobs.python.values import Term, Value, either, last_name, options, truth
from dq_location.readers.jobs.scope import Scope
from dq_location.readers.vocabulary import Versions, Vocabulary, unread_word

_COSMOS = Versions("astronomer-cosmos", "1.0", "2")
# Since then an exclusion reaches each test task, and an ephemeral model gets an empty task.
_RECENT = Versions("astronomer-cosmos", "1.15", "2")
_CONFIGS = {
    "project_config": Vocabulary(
        "argument of ProjectConfig",
        "dbt_project_path env_vars dbt_vars",
        "*_dbt_deps *_dbt_packages *_relative_path manifest_* project_name partial_parse",
    ),
    "execution_config": Vocabulary(
        "argument of ExecutionConfig",
        "execution_mode test_indirect_selection dbt_project_path",
        "invocation_mode dbt_executable_path install_dbt_deps virtualenv_dir async_py_requirements",
    ),
    "render_config": Vocabulary(
        "argument of RenderConfig",
        """select exclude selector test_behavior source_rendering_behavior source_pruning dbt_project_path
        seed_rendering_behavior should_detach_multiple_parents_tests ephemeral_models_as_empty_operator""",
        """emit_datasets load_method invocation_mode dbt_deps dbt_executable_path env_vars enable_mock_profile
        group_nodes_by_folder airflow_vars_to_purge_* normalize_task_* enable_owner_inheritance
        node_conversion_by_task_group""",
    ),
}
_OWN = " ".join((*_CONFIGS, "profile_config", "operator_args"))
_HOLDERS = {
    name: Vocabulary(
        f"argument of {name}", f"{words.modelled} {_OWN}", f"{words.harmless} on_warning_callback"
    )
    for name, words in (
        ("DbtDag", DAG),
        ("DbtTaskGroup", replace(GROUP, modelled=f"{GROUP.modelled} task_group")),
    )
}
_CHOICES = {
    "test_behavior": "after_each build after_all none",
    "source_rendering_behavior": "none all with_tests_or_freshness",
    "seed_rendering_behavior": "always render_only none",
    "test_indirect_selection": "eager cautious buildable empty",
    "execution_mode": """local virtualenv docker kubernetes aws_eks aws_ecs azure_container_instance gcp_gke
    gcp_cloud_run_job airflow_async watcher watcher_kubernetes watcher_gcp_gke""",
}


def cosmos_invocations(task: Task, scope: Scope) -> list[Invocation]:
    group = task.operator
    configs = {name: _config(group, name) for name in _CONFIGS}
    project, execution, render = configs.values()
    given = project.keywords | execution.keywords | dbt.profile_of(group).keywords | group.keywords
    # Each task is given its own node in place of any selection among the operators' arguments.
    chosen = {name: render.given(name) for name in ("select", "selector")} | {"models": None}
    settings = Term(keywords=given | render.keywords | chosen | {"env_vars": given.get("env_vars")})
    folder = project.given("dbt_project_path", at=0) or settings.given("dbt_project_path")
    scope = dbt.placed(scope.unsure_of(_unread(task, configs, scope)), settings, folder)
    behaviour = _choice(render, "test_behavior")
    rendering = _rendering(task, render, execution, recent=not _RECENT.unread(scope.tree, group.span.file))

    def command(*verb: str, exclude: Value = rendering.exclude, **changes: Value) -> list[Invocation]:
        flags = dbt.flags_of(Term(keywords=settings.keywords | {"exclude": exclude} | changes))
        return run_tool(scope, Tool.DBT, [*verb, *flags], group)

    if behaviour in ("none", "after_all"):
        found = command("run") + (command("test") if behaviour == "after_all" else [])
    else:
        excluded = [
            *rendering.exclude * rendering.recent,
            *dbt.words_after("--exclude", group.given("exclude")),
        ]
        eager = dict.fromkeys(("indirect_selection", "test_indirect_selection"))
        found = [divided_by(rendering, call) for call in command("build", exclude=excluded, **eager)]
    if rendering.sources:
        found += [divided_by(rendering, call) for call in command("source", "freshness")]
    return found


def _config(group: Term, name: str) -> Term:
    """One that cannot be read may hold any argument."""
    given, span = group.given(name), group.line_of(name)
    made = [one for one in options(given) if isinstance(one, Term) and one.name.endswith("Config")]
    if len(made) < len(options(given)):
        return Term(keywords={} if given is None or name == "project_config" else {UNKNOWN: given}, span=span)
    names = dict.fromkeys(name for one in made for name in one.keywords)
    keywords = {name: either(one.given(name) for one in made) for name in names}
    return replace(made[0], keywords=keywords | made[0].attributes)


def _choice(config: Term, name: str) -> str:
    given = config.given(name)
    return _CHOICES[name].split()[0] if given is None else last_name(given)


def _rendering(task: Task, render: Term, execution: Term, *, recent: bool) -> Rendering:
    build = _choice(render, "test_behavior") == "build"
    indirect = _choice(execution, "test_indirect_selection")
    if indirect == "eager":
        indirect = last_name(task.operator.given("indirect_selection") or indirect)
    going_on = None
    if state_under(task.rule, [State.FAILED]) is not State.UPSTREAM_FAILED:
        note = f"trigger rule `{task.rule}` lets the models after a failed test end the run in success"
        going_on = Location(task.operator.line_of("trigger_rule"), note)
    watcher = None
    if _choice(execution, "execution_mode").startswith("watcher"):
        note = "in the watcher mode one `dbt build` runs it, and no task is known to watch it"
        watcher = Location(execution.line_of("execution_mode"), note)
    return Rendering(
        select=tuple(dbt.words_after("--select", render.given("select"))),
        exclude=tuple(dbt.words_after("--exclude", render.given("exclude"))),
        recent=recent,
        build=build,
        sources=_choice(render, "source_rendering_behavior") != "none",
        pruned=truth(render.given("source_pruning")) is True,
        seeds=_choice(render, "seed_rendering_behavior") not in ("none", "render_only" if build else ""),
        ephemerals=not (build and recent) or render.given("ephemeral_models_as_empty_operator") is False,
        detached=render.given("should_detach_multiple_parents_tests") is True,
        indirect=indirect,
        going_on=going_on,
        watcher=watcher,
    )


def _unread(task: Task, configs: dict[str, Term], scope: Scope) -> Iterator[Location]:
    group = task.written
    yield from _COSMOS.unread(scope.tree, group.span.file)
    yield from unread_arguments(_HOLDERS[group.name], group)
    yield from unread_arguments(dbt.PROFILE, dbt.profile_of(group))
    passed = as_arguments(group.given("operator_args"), group.line_of("operator_args"))
    yield from unread_arguments(dbt.ARGUMENTS, passed)
    # These would take the place of each task's own node, or let only some of a model's tests through.
    for name in ("selector", "models"):
        if passed.given(name):
            yield unread_word(name, passed.line_of(name), "argument for the tasks of Cosmos")
    if task.rule in ("one_success", "all_done_min_one_success") or state_under(task.rule, []) is None:
        yield unread_word(task.rule, task.operator.line_of("trigger_rule"), "trigger rule for Cosmos")
    for name, config in configs.items():
        yield from unread_arguments(_CONFIGS[name], config)
        for key in [key for key in _CHOICES if key in config.keywords]:
            choices = Vocabulary(f"value of `{key}`", _CHOICES[key])
            modes = options(config.given(key)) if key == "execution_mode" else [config.given(key)]
            yield from choices.unread(
                [last_name(one) for one in modes if one is not None], config.line_of(key)
            )
