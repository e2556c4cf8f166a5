"""`agenthood metrics`"""

import errno
import sys
from contextlib import suppress
from typing import Annotated

import typer

from agenthood import config
from agenthood.cli.output import JsonFlag, print_json, say
from agenthood.errors import ConfigError
from agenthood.reports import metrics
from agenthood_exporters import prometheus


def command(
    once: Annotated[
        bool, typer.Option("--print", help="Print one snapshot as Prometheus text and exit.")
    ] = False,
    as_json: JsonFlag = False,
    host: Annotated[str | None, typer.Option(help="Listen here instead of on 127.0.0.1.")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Listen here instead of on 9464.")
    ] = None,
) -> None:
    """Serve /metrics for Prometheus, or print one snapshot.

    Example: agenthood metrics --print
    """
    settings = config.load_checked()
    counters = metrics.snapshot(settings)
    if once or as_json:
        if as_json:
            print_json(metrics.as_report(settings, counters).document())
        else:
            sys.stdout.buffer.write(prometheus.render(counters, settings.metrics_export.labels))
        empty = [] if counters.families else [f"nothing is recorded in {settings.home} yet"]
        return say(*metrics.describe_export(settings), *metrics.notes(settings, counters), *empty)

    default_host, default_port = metrics.listen_address(settings)
    host, port = host or default_host, default_port if port is None else port
    try:
        server = prometheus.MetricsServer(
            host, port, lambda: metrics.scrape(settings), lambda error: say(str(error))
        )
    except OSError as error:
        key = (
            "metricsExport.port" if error.errno in (errno.EADDRINUSE, errno.EACCES) else "metricsExport.host"
        )
        raise ConfigError(
            f"{settings.origins.get(key, settings.file)}: {key}: cannot listen on {host}:{port} "
            f"({error.strerror}); set another there, or pass --{key.partition('.')[2]}"
        ) from error
    shown = f"[{host}]" if ":" in host else host
    say(f"serving http://{shown}:{server.server_address[1]}/metrics", *metrics.notes(settings, counters))
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
    return None
