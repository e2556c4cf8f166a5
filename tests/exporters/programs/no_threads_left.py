import threading

from patient_run import run


def refuse(self):
    raise RuntimeError("can't start new thread")


threading.Thread.start = refuse
run()
