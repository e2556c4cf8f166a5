"""Queues this many jobs, and prints how many have finished."""

import os
import sys

import redis
import rq
from jobs import queue_all

queue = rq.Queue(connection=redis.from_url(os.environ["REDIS_URL"]))
for number, job in enumerate(queue_all(lambda number: queue.enqueue("jobs.ask", number), int(sys.argv[1]))):
    assert (job.args, job.kwargs) == ((number,), {})
print(queue.finished_job_registry.count)
