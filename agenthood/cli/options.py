"""The options that all reports share, each with one meaning."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

from agenthood.errors import AgenthoodError
from agenthood.reports import periods
from agenthood.reports.report import NONE
from agenthood.store.ledger.query import Query


def _text(flag: str, metavar: str, words: str) -> Any:
    return Annotated[str | None, typer.Option(flag, metavar=metavar, help=words)]


_OPTIONS = {
    "since": _text(
        "--since", "TIME", "From a day (2026-03-09), a month, a time, today, or an age such as 7d."
    ),
    "until": _text("--until", "TIME", "Up to and including this day, month or time."),
    "timezone": _text("--timezone", "ZONE", "Cut days here, not in the local zone."),
    "where": Annotated[
        list[str] | None,
        typer.Option(
            "--where", metavar="KEY=VALUE", help="Only where a label or a key has this value. Repeat it."
        ),
    ],
    "sort": _text("--sort", "FIGURE", "Rank by cost, tokens, calls, errors, duration, start or name."),
    "limit": _text("--limit", "ROWS", "Show only this many rows."),
    "as_json": Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")],
}


class Options(NamedTuple):
    """The shared options, as a command gets them."""

    query: Query
    sort: str | None = None
    limit: int | None = None
    as_json: bool = False


def with_options(*, without: tuple[str, ...] = (), **defaults: str) -> Callable[[Callable[..., Any]], Any]:
    """Give a command the shared options. It takes them as an `Options`, in its first parameter."""
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=defaults.get(name, False if name == "as_json" else None),
            annotation=annotation,
        )
        for name, annotation in _OPTIONS.items()
        if name not in without
    ]

    def decorate(command: Callable[..., Any]) -> Any:
        @functools.wraps(command)
        def parse_then_call(**given: Any) -> Any:
            return command(parse(**{each.name: given.pop(each.name) for each in shared}), **given)

        parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared]
        vars(parse_then_call)["__signature__"] = inspect.Signature(parameters)
        parse_then_call.__annotations__ = {each.name: each.annotation for each in parameters}
        return parse_then_call

    return decorate


def parse(
    since: str | None = None,
    until: str | None = None,
    timezone: str | None = None,
    where: list[str] | None = None,
    sort: str | None = None,
    limit: str | None = None,
    as_json: bool = False,
) -> Options:
    """Check what the user typed. Several values for one key mean any of them."""
    filters: dict[str, tuple[str, ...]] = {}
    for text in where or ():
        key, value = pair(text, "--where")
        filters[key] = (*filters.get(key, ()), "" if value in (NONE, "(no member)") else value)
    if limit is not None and not (limit.strip().isdecimal() and 0 < int(limit) < 10**12):
        raise AgenthoodError(f"--limit is {limit!r}; use a whole number from 1 up")
    zone = periods.zone_named(timezone)
    query = Query(*periods.period(since, until, zone), filters, zone)
    return Options(query, sort and sort.strip().lower(), None if limit is None else int(limit), as_json)


def pair(text: str, option: str) -> tuple[str, str]:
    """The key and the value of `KEY=VALUE`."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise AgenthoodError(f"{option} is {text!r}; use KEY=VALUE, such as tenant=acme")
    return key.strip(), value.strip()


class QuickCommand(TyperCommand):
    """A command whose parameters are all text or flags. Typer would import pydantic to convert them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Leaves help and mistakes to Typer."""
        given, others, _ = self.make_parser(ctx).parse_args(list(args))
        values = {each: given.get(each.name or "") for each in self.params}
        values = {each: value for each, value in values.items() if isinstance(value, (str, list, bool))}
        if others or "help" in given or any(each.required and each not in values for each in self.params):
            return super().parse_args(ctx, args)
        ctx.params = {each.name: values.get(each, each.default) for each in self.params}
        return []
