"""Put the data, the page's own code and plotly.js into one file that can make no request."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

from agenthood.reports.report import Row

_SCRIPTS = ("format.js", "parts.js", "charts.js", "sections.js", "main.js")


def render(data: Row) -> str:
    scripts = ['"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))]
    if data["ranges"]:
        scripts.append(_plotly())  # last, so that figures and tables show while it loads
    return Template(_asset("page.html")).substitute(
        style=_asset("style.css"),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),  # no name can end the element
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
        allowed=" ".join(map(_fingerprint, scripts)),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _plotly() -> str:
    """With its licence header."""
    return files("plotly").joinpath("package_data", "plotly.min.js").read_text(encoding="utf-8")


def _fingerprint(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
