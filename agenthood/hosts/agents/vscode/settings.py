"""The settings and extensions of Copilot in VS Code."""

from agenthood.hosts.paths import chosen
from agenthood.hosts.settings import syntax
from agenthood.hosts.settings.host import HostSettings


class Settings(HostSettings):
    """It shares the user's hooks, skills and subagents with Copilot CLI."""

    files = {
        "apps/Code/User/mcp.json": "servers",
        "apps/Code/User/profiles/*/mcp.json": "servers",
        "apps/Code - Insiders/User/mcp.json": "servers",
        "copilot/hooks/*.json": "hooks",
        "project/.vscode/mcp.json": "servers",
        "project/.github/hooks/*.json": "hooks",
    }
    folders = {
        "copilot/skills": "skill:SKILL.md",
        "copilot/agents": "subagent:.agent.md",
        "apps/Code/User/prompts": "command:.prompt.md subagent:.agent.md",
        "project/.github/skills": "skill:SKILL.md",
        "project/.github/prompts": "command:.prompt.md",
        "project/.github/agents": "subagent:.md",
    }
    instructions = {
        "apps/Code/User/prompts": ".instructions.md",
        "project/AGENTS.md": "",
        "project/.github/copilot-instructions.md": "",
        "project/.github/instructions": ".instructions.md",
    }
    json = syntax.JSONC

    def roots(self) -> dict[str, str]:
        return {"copilot": chosen("COPILOT_HOME", "~/.copilot")}
