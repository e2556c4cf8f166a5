import datetime

import agenthood

rows = [{"line": at, "text": f"é {at}", "tags": (1.5, None)} for at in range(2000)]
rows.append(rows)
page = agenthood.tool(name="page")(lambda last: [rows, last])
for last in ("2026-01-02", "2026-01-02", datetime.date(2026, 1, 2), "2026-01-02"):
    with agenthood.run("a"):
        page(last)
