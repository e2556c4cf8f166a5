"""Settings: `config.json` in the home, overridden by `AGENTHOOD_*` variables."""

import os
from dataclasses import replace

from agenthood import home
from agenthood.config.settings import Config, Telemetry
from agenthood.errors import ConfigError

__all__ = ["Config", "Telemetry", "load", "load_checked"]


def load(folder: str | None = None) -> Config:
    """Read the settings, for a run: sections with problems fall back to their defaults."""
    config = Config(home=folder or home.find_home())
    variables = [name for name in os.environ if name.upper().startswith("AGENTHOOD_") and name.count("_") > 1]
    if variables or os.path.lexists(config.file):
        from agenthood.config.reading import read  # pydantic is slow to import, and defaults need none

        config = read(config, variables)
    if variable := home.opt_out_variable():
        origins = {**config.origins, "telemetry.enabled": variable}
        config = replace(config, telemetry=Telemetry(enabled=False), origins=origins)
    return config


def load_checked(folder: str | None = None) -> Config:
    """Read the settings, for an operator: any problem is an error."""
    config = load(folder)
    if config.problems:
        raise ConfigError("\n".join(config.problems))
    return config
