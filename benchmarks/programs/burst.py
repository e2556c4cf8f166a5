import agenthood

page = agenthood.tool(name="page")(lambda number: f"line {number} of the page\n" * 200)
with agenthood.run("burst"):
    for number in range(20_000):
        page(number)
with open("/proc/self/status") as status:
    print(next(line.split()[1] for line in status if line.startswith("VmHWM")))
