"""`agenthood uninstall`"""

import shlex

from agenthood.cli import wrapping
from agenthood.cli.output import say
from agenthood.cli.wrapping import DryRun, Hosts, OnlyScope, Project, Yes
from agenthood.hosts.settings import install
from agenthood.hosts.settings.locations import Scope
from agenthood.reports.report import counted


def command(
    hosts: Hosts = None,
    scope: OnlyScope = None,
    project: Project = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Take the wrappers out of your coding agents' settings. Recorded data stays.

    Example: agenthood uninstall --host codex --yes
    """
    folder = wrapping.project_folder(project)
    job = wrapping.Job(install.uninstaller(folder))
    job.preview(folder, chosen := wrapping.chosen_hosts(hosts), scope)
    job.say_left("wrapped")
    if job.changing:
        job.write("unwrapped", dry_run=dry_run, yes=yes)
    elif not job.refused:
        say(f"nothing to change: found no wrapper from `agenthood install` (project: {folder})")
    for other, wrappers in install.installed_elsewhere(folder).items() if scope is not Scope.USER else ():
        if count := sum(wrapper.host in chosen for wrapper in wrappers):
            command = shlex.join(["agenthood", "uninstall", "--project", other])
            say(f"left wrapped: {counted(count, 'wrapper')} in another project; run `{command}`")
    job.finish()
