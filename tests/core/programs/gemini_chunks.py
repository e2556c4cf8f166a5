import agenthood


def chunk(name, output, **candidate):
    usage = {"promptTokenCount": 100, "candidatesTokenCount": output}
    return {"responseId": name, "usageMetadata": usage, "candidates": [candidate]}


with agenthood.run("a"):
    for output in (1, 5):
        agenthood.record_usage(chunk("whole", output, index=0))
        agenthood.record_usage(chunk("abandoned", output, index=0))
    agenthood.record_usage(chunk("whole", 9, finishReason="STOP"))
