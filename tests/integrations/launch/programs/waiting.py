import signal
import time

signal.signal(signal.SIGINT, signal.default_int_handler)
print("ready", flush=True)
while True:
    time.sleep(0.05)
