import requests
from opentelemetry.instrumentation.utils import is_instrumentation_enabled
from patient_run import run

send = requests.Session.send


def watched(*arguments, **options):
    print(is_instrumentation_enabled(), end=" ")
    return send(*arguments, **options)


requests.Session.send = watched
run()
