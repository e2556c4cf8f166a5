"""Takes a case. Some print their history, and the others resume it from standard input."""

import json
import sys

from question import HELLO
from tool_loop import step, talk

import agenthood

match sys.argv[1]:
    case "three steps":
        with agenthood.run("first"):
            print(json.dumps(step(step(step(HELLO)))))
    case "finished":
        print(json.dumps(talk(result="old") + HELLO))
    case "unanswered":
        with agenthood.run("made up"):
            print(json.dumps(talk()[:-1]))
    case "resume":
        with agenthood.run("resumed"):
            step(json.load(sys.stdin))
    case "resume beside another":
        with agenthood.run("later"):
            waiting = step([{"role": "user", "content": "another"}])
            step(json.load(sys.stdin))
            step(waiting)
