"""A tool for the other programs here."""

import agenthood


@agenthood.tool
def echo(text):
    return text
