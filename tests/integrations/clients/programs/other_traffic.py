import json

from http_ways import BASE, URL, WAYS

from agenthood.formats.reply import Reply

Reply.feed = None  # a fault, if any reply is read
for way in WAYS.values():
    list(way(URL, json.dumps({"to": "ann", "messages": [{"text": "hello"}]}).encode()))
    list(way(BASE + "/forms/7/responses", json.dumps({"input": "hello"}).encode()))
    list(way(BASE + "/orders", json.dumps({"model": "Civic", "colour": "red"}).encode()))
