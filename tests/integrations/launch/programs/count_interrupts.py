import signal
import sys
import time

presses = []
signal.signal(signal.SIGINT, lambda *_: presses.append(1))
print("ready", flush=True)
while not presses:
    time.sleep(0.02)
time.sleep(0.3)
sys.exit(10 + len(presses))
