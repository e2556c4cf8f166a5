"""Where spans go, from the setting and the standard `OTEL_*` variables."""

from collections.abc import Mapping
from typing import NamedTuple

_PATH = "/v1/traces"


class OtlpTarget(NamedTuple):
    url: str
    grpc: bool = False


def find_otlp_target(configured: str | None, environ: Mapping[str, str]) -> OtlpTarget | None:
    def variable(name: str) -> str:
        return environ.get(f"OTEL_{name}", "").strip()

    if variable("SDK_DISABLED").lower() == "true" or variable("TRACES_EXPORTER").lower() == "none":
        return None
    grpc = (variable("EXPORTER_OTLP_TRACES_PROTOCOL") or variable("EXPORTER_OTLP_PROTOCOL")) == "grpc"
    if not configured and (exact := variable("EXPORTER_OTLP_TRACES_ENDPOINT")):
        return OtlpTarget(exact, grpc)
    base = (configured or variable("EXPORTER_OTLP_ENDPOINT")).rstrip("/")
    if not base:
        return None
    return OtlpTarget(base if grpc or base.endswith(_PATH) else base + _PATH, grpc)
