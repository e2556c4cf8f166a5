"""`agenthood install`"""

from typing import Annotated

import typer

from agenthood.cli import wrapping
from agenthood.cli.output import say
from agenthood.cli.wrapping import DryRun, Hosts, OnlyScope, Project, Yes
from agenthood.hosts.extensions.plugins import entries_of
from agenthood.hosts.settings import install
from agenthood.hosts.settings.locations import Scope, settings_files

PORTABLE = "In project files, tracked ones too, write wrappers with no path, which a team can commit."
TRACKED = "Also change files that git tracks."
RETRUST = "Also wrap the hooks that Codex trusts. It skips them until you trust them again in /hooks."
FOR_TEAMS = "teammates need not have agenthood, but they need /bin/sh, which Windows lacks outside WSL"
NOT_FOR_TEAMS = "the project's files now hold this machine's paths; to commit them, install with --portable"


def command(
    hosts: Hosts = None,
    scope: OnlyScope = None,
    project: Project = None,
    portable: Annotated[bool, typer.Option("--portable", help=PORTABLE)] = False,
    tracked: Annotated[bool, typer.Option("--tracked", help=TRACKED)] = False,
    retrust: Annotated[bool, typer.Option("--retrust", help=RETRUST)] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Wrap the MCP servers and hooks in your coding agents' settings.

    Example: agenthood install --scope project --dry-run
    """
    folder = wrapping.project_folder(project)
    job = wrapping.Job(install.Installer(folder, portable, tracked, retrust))
    job.preview(folder, chosen := wrapping.chosen_hosts(hosts), scope)
    for location in settings_files(folder, "unsupported"):
        if location.host in chosen and scope in (None, location.scope):
            job.plans.append(install.unsupported(location))
    job.say_left("unwrapped")
    for host in chosen:
        for plugin in host.settings.plugins(folder, []):
            if scope in (None, plugin.scope) and any(entries_of(plugin.folder, [])):
                say(f"left unwrapped: plugin {plugin.name}: {host} replaces its files on every update")
    if not hosts:
        say(f"only the settings of these hosts can be changed: {wrapping.EDITED}")
    if job.changing:
        install.check_program()
        written = job.write("wrapped", dry_run=dry_run, yes=yes)
        if any(plan.location.scope is Scope.PROJECT for plan in written):
            install.remember(folder)
            say(FOR_TEAMS if portable else NOT_FOR_TEAMS)
        if written:
            say("next: use a host, then run `agenthood telemetry leaderboard --by surface`")
    elif wrapped := sum(plan.wrapped for plan in job.plans):
        say(f"nothing to change: {wrapped} already wrapped")
    elif any(plan.left for plan in job.plans):
        say("nothing to change: every server and hook is left as it is")
    elif not job.refused:
        say(f"nothing to change: found no stdio MCP server or command hook to wrap (project: {folder})")
    job.finish()
