"""Stands in for the package, and does nothing."""

import contextlib


def run(*_, **__):
    return contextlib.nullcontext()


def member(*_, **__):
    return lambda function: function


def tool(function=None, **_):
    return function or member()


record_usage = label = lambda *_, **__: None
