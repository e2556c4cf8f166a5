"""An MCP server with two pages of tools. With `stateless`, it has no handshake."""

import json
import sys

TOOL = {"name": "find", "description": "Trouve une règle", "inputSchema": {"type": "object"}}


def serve(stateless):
    print("Starting", '{"jsonrpc": "2.0", "id": 1, "method": "ping"}', sep="\n", flush=True)
    for request in map(json.loads, sys.stdin):
        method, params = request.get("method"), request.get("params", {})
        if method == ("server/discover" if stateless else "initialize"):
            reply = {"result": {"serverInfo": {"name": "rules"}, "instructions": "Be brief"}}
        elif method == "tools/list" and stateless == ("_meta" in params):
            first, second = {"tools": [TOOL], "nextCursor": "2"}, {"tools": [{"name": "last"}]}
            reply = {"result": second if "cursor" in params else first}
        elif method and "id" in request:
            reply = {"error": {"code": -32601, "message": "No"}}
        else:
            continue
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1:] == ["stateless"])
