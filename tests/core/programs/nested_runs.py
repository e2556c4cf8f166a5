from echoing import echo

import agenthood

with agenthood.run("outer"):
    echo("a")
    with agenthood.run("inner"):
        echo("b"), echo("c"), echo("d")
    echo("e")
echo("f")
