import os

import celery
import jobs

app = celery.Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
ask = app.task(jobs.ask)
