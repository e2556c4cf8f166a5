"""The job, which also serves as the worker's settings so that it is imported before the fork."""

import openai

import agenthood


def ask(number):
    """Job 0 sets a label of its own, and job 1 fails after its call."""
    if number == 0:
        agenthood.label(feature="first")
    messages = [{"role": "user", "content": f"job {number}"}]
    reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages)
    if number == 1:
        raise KeyError
    return reply.usage.total_tokens


def queue_all(enqueue, count):
    """Each third job is queued by a tenant's run."""
    for number in range(count):
        if number % 3 == 2:
            with agenthood.run("web", labels={"tenant": f"t{number}"}):
                yield enqueue(number)
        else:
            yield enqueue(number)
