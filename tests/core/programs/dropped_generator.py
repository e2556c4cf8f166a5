from echoing import echo

import agenthood


def steps():
    with agenthood.run("dropped"):
        yield echo("x")


next(left := steps())
with agenthood.run("later"):
    del left
    echo("x"), echo("x")
echo("x")
