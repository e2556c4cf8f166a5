from echoing import echo

import agenthood


@agenthood.member("a")
def steps():
    yield echo("1")
    yield echo("2")


for _ in steps():
    echo("outside"), echo("outside")
