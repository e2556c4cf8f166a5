"""Each victim is forked from one warm process, so that the kill lands in the work and not in an import."""

import json
import os
import random
import time

import agenthood
from agenthood.core import process
from agenthood.measure.tokens import vocabulary
from agenthood.store.ledger.opening import ingest_if_free, open_ledger

process.INGEST_AT_BYTES = 20_000
vocabulary.encoding(vocabulary.DEFAULT)
size, home, rng = agenthood.tool(len), os.environ["AGENTHOOD_HOME"], random.Random(8)


def work(name):
    with agenthood.run(name):
        size("x"), size("y")


def write(name, receipts):
    while True:
        work(name)
        os.write(receipts, b".")


def ingest(name, receipts):
    while True:
        for _ in range(5):
            work(name)
            os.write(receipts, b".")
        ingest_if_free(home)
        with open_ledger(home):
            pass


work("warm-up")
finished = {}
for round in range(100):
    victims = []
    for job in (write, ingest):
        name, (source, receipts) = f"{job.__name__}-{round}", os.pipe()
        if not (pid := os.fork()):
            job(name, receipts)
        os.close(receipts)
        victims.append((name, pid, open(source, "rb", buffering=0)))  # noqa: SIM115
    rng.shuffle(victims)
    for name, pid, source in victims:
        first = source.read(1)
        time.sleep(rng.uniform(0, 0.02))
        os.kill(pid, 9)
        assert os.waitpid(pid, 0)[1] == 9
        with source:
            finished[name] = len(first + source.read())
print(json.dumps(finished))
