import contextvars

from spending import echo, spend

from agenthood.core.runs import OpenRun

OpenRun("idle", lazy=True).end()
run = OpenRun(
    "busy", lazy=True, carrier={"traceparent": "00-abababababababababababababababab-cdcdcdcdcdcdcdcd-01"}
)
echo()
run.end()
run = OpenRun("late", lazy=True)
left_behind = contextvars.copy_context()
run.end()
left_behind.run(spend)
