"""`agenthood uninstall`"""

from agenthood.cli import wrapping
from agenthood.cli.output import say
from agenthood.cli.wrapping import DryRun, Hosts, OnlyScope, Project, Yes
from agenthood.hosts.settings import install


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
    job.preview(folder, wrapping.chosen_hosts(hosts), scope)
    job.say_left("wrapped")
    if job.changing:
        job.write("unwrapped", dry_run=dry_run, yes=yes)
    elif not job.refused:
        say(f"nothing to change: found no wrapper from `agenthood install` (project: {folder})")
    job.finish()
