"""The panels as a Grafana dashboard over Prometheus."""

from typing import Any

from agenthood_exporters.schema import METRICS

from .panels import SECTIONS, USUAL_LABEL, Panel
from .promql import growth

_KINDS = {metric.prometheus: metric.kind for metric in METRICS}
_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_TYPES = {"number": "stat", "bars": "timeseries", "lines": "timeseries", "top": "bargauge"}
_UNITS = {"count": "short", "dollars": "currencyUSD", "ratio": "percentunit", "seconds": "s"}
_LAST = {"reduceOptions": {"calcs": ["lastNotNull"]}}
_OPTIONS = {
    "number": {**_LAST, "graphMode": "none", "colorMode": "none"},
    "top": {**_LAST, "orientation": "horizontal", "displayMode": "basic"},
}
_STYLES = {
    "bars": {"drawStyle": "bars", "fillOpacity": 80, "stacking": {"mode": "normal"}},
    "lines": {"drawStyle": "line", "showPoints": "always"},
}
_COLUMNS = 24


def dashboard() -> dict[str, Any]:
    """The document that Grafana imports."""
    placed: list[dict[str, Any]] = []
    top = 0
    for title, panels in SECTIONS.items():
        placed.append({"type": "row", "title": title, "gridPos": {"x": 0, "y": top, "w": _COLUMNS, "h": 1}})
        width, height = (4, 4) if panels[0].shape == "number" else (12, 8)
        for at, panel in enumerate(panels):
            line, left = divmod(at * width, _COLUMNS)
            position = {"x": left, "y": top + 1 + line * height, "w": width, "h": height}
            placed.append({**_panel(panel), "gridPos": position})
        top = placed[-1]["gridPos"]["y"] + height
    instances = {
        "name": "instance",
        "type": "query",
        "datasource": _SOURCE,
        "query": 'label_values({__name__=~"agenthood_.+"}, instance)',
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "current": {"text": "All", "value": "$__all"},
    }
    label = {"name": "label", "label": "cost by label", "type": "textbox", "query": USUAL_LABEL}
    return {
        "uid": "agenthood",
        "title": "agenthood",
        "schemaVersion": 39,
        "time": {"from": "now-24h", "to": "now"},
        "refresh": "1m",
        "templating": {
            "list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}, instances, label]
        },
        "panels": [{"id": number, **panel} for number, panel in enumerate(placed, 1)],
    }


def _panel(panel: Panel) -> dict[str, Any]:
    instant = panel.shape in _OPTIONS
    target = {
        "refId": "A",
        "expr": _query(panel, "$__range" if instant else "$__interval"),
        "legendFormat": " ".join(f"{{{{{label}}}}}" for label in panel.by) or panel.title,
        "instant": instant,
        "range": not instant,
    }
    defaults = {
        "unit": _UNITS[panel.unit],
        "min": 0,
        "color": {"mode": "palette-classic"},
        "custom": _STYLES.get(panel.shape, {}),
        **({"noValue": "0"} if panel.shape == "number" and panel.unit == "count" else {}),
    }
    return {
        "type": _TYPES[panel.shape],
        "title": panel.title,
        "datasource": _SOURCE,
        **({} if instant else {"interval": "2m"}),
        "targets": [target],
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "options": _OPTIONS.get(panel.shape, {}),
    }


def _query(panel: Panel, window: str) -> str:
    match _KINDS[panel.metric]:
        case "gauge":
            return f"max by ({', '.join(panel.by)}) ({_series(panel.metric)})"
        case "histogram":
            buckets = growth(_series(f"{panel.metric}_bucket"), _series("up"), window, (*panel.by, "le"))
            return f"histogram_quantile(0.95, {buckets})"
    query = growth(_series(panel.metric, panel.where), _series("up"), window, panel.by)
    if panel.per:
        divisor = growth(_series(panel.per, panel.per_where), _series("up"), window, panel.by)
        query += f" / ({divisor} > 0)"
    return f"sort_desc(topk(10, {query}))" if panel.shape == "top" else query


def _series(name: str, where: tuple[tuple[str, str], ...] = ()) -> str:
    matchers = ['instance=~"$instance"']
    matchers += [f'{label}="{value}"'.replace('="!', '!="') for label, value in where]
    return f"{name}{{{', '.join(matchers)}}}"
