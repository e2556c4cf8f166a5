"""Queues this many jobs and waits for them."""

import sys

from celery_jobs import ask
from jobs import queue_all

for job in list(queue_all(ask.delay, int(sys.argv[1]))):
    job.get(200, propagate=False)
