"""`python -m benchmarks [NAME…]` runs the `bench_NAME` modules and prints Markdown tables."""

import sys
from importlib import import_module
from pathlib import Path


def shown(number):
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"


known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"no benchmark named {', '.join(unknown)}; there are {', '.join(known)}")
for name in sys.argv[1:] or known:
    print(f"\n### {name}\n\n| Measure | Figure | Target | Beside it |\n|---|--:|---|---|", flush=True)
    for figure in import_module(f"benchmarks.bench_{name}").measure():
        target = ""
        if figure.limit is not None:
            verdict = "met" if figure.value <= figure.limit else "**missed**"
            target = f"{shown(figure.limit)} {figure.unit}: {verdict}"
        value = shown(figure.value)
        print(f"| {figure.name} | {value} {figure.unit} | {target} | {figure.beside} |", flush=True)
