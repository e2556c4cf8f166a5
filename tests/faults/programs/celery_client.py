"""Queues this many jobs and waits for them."""

import sys

from celery_jobs import ask

for job in [ask.delay(number) for number in range(int(sys.argv[1]))]:
    job.get(200)
