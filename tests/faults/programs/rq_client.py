"""Queues this many jobs, and prints how many have finished."""

import os
import sys

import redis
import rq

queue = rq.Queue(connection=redis.from_url(os.environ["REDIS_URL"]))
for number in range(int(sys.argv[1])):
    queue.enqueue("jobs.ask", number)
print(queue.finished_job_registry.count)
