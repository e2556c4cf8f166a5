"""`agenthood install`"""

from typing import Annotated

import typer

from agenthood.cli import wrapping
from agenthood.cli.output import say
from agenthood.cli.wrapping import DryRun, Hosts, OnlyScope, Project, Yes
from agenthood.hosts import install
from agenthood.hosts.places import Scope
from agenthood.hosts.plugins import enabled_plugins

PORTABLE = "In project files, name `agenthood` alone, for a team that all have it on PATH."


def command(
    hosts: Hosts = None,
    scope: OnlyScope = None,
    project: Project = None,
    portable: Annotated[bool, typer.Option("--portable", help=PORTABLE)] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Wrap the MCP servers and hooks in your coding agents' settings.

    Example: agenthood install --scope project --dry-run
    """
    folder = wrapping.project_folder(project)
    job = wrapping.Job(install.installer(folder, portable=portable))
    job.preview(folder, chosen := wrapping.chosen_hosts(hosts), scope)
    job.say_left("unwrapped")
    for plugin in enabled_plugins(folder, []):
        if plugin.host in chosen and scope in (None, plugin.scope) and plugin.has_runtime:
            say(f"left unwrapped: plugin {plugin.name}: {plugin.host} replaces its files on every update")
    if job.changing:
        install.check_program()
        written = job.write("wrapped", dry_run=dry_run, yes=yes)
        if not portable and any(plan.place.scope is Scope.PROJECT for plan in written):
            say("the project's files now hold this machine's paths; to commit them, install with --portable")
        if written:
            say("next: use a host, then run `agenthood telemetry leaderboard --by surface`")
    elif wrapped := sum(plan.wrapped for plan in job.plans):
        say(f"nothing to change: {wrapped} already wrapped")
    elif not job.refused:
        say(f"nothing to change: found no stdio MCP server or command hook to wrap (project: {folder})")
    job.finish()
