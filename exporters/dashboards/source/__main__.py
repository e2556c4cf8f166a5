"""`python -m exporters.dashboards.source`, from the repository's root, rewrites the generated files."""

import json
from pathlib import Path

from . import alerts, datadog, grafana, reference

FOLDER = Path(__file__).parents[1]


def generate() -> dict[Path, str]:
    """Each generated file's text."""
    documents = {
        "datadog-dashboard.json": datadog.dashboard(),
        "datadog-monitors.json": datadog.monitors(),
        "grafana-dashboard.json": grafana.dashboard(),
    }
    return {
        **{FOLDER / name: json.dumps(document, indent=2) + "\n" for name, document in documents.items()},
        FOLDER / "prometheus-alerts.yml": alerts.rules(),
        FOLDER.parents[1] / "docs" / "metrics.md": reference.page(),
    }


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text, encoding="utf-8", newline="\n")
