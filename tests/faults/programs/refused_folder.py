import sys


def refuse(event, arguments):
    if event == "os.mkdir" and arguments[0].startswith(sys.argv[1] + "/"):
        raise PermissionError(13, "Permission denied")


sys.addaudithook(refuse)
from storing import run

print(run())
