"""The rules of docs/architecture.md that no linter checks."""

import re
from graphlib import TopologicalSorter

import grimp

from tests.support.sandbox import ROOT

SQL = re.compile(
    r"\b(SELECT\b.*\bFROM|INSERT (OR \w+ )?INTO|DELETE FROM|UPDATE \w+ SET|CREATE TABLE)\b|\.execute\w*\("
)


def test_no_import_is_part_of_a_cycle():
    """Imports inside functions count, and so do those for type checking."""
    graph = grimp.build_graph("agenthood", "agenthood_exporters", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_sql_stands_only_in_the_store_and_in_readers_of_hosts_databases():
    with_sql = [path for path in (ROOT / "agenthood").rglob("*.py") if SQL.search(path.read_text())]
    outside_store = [path for path in with_sql if "store" not in path.relative_to(ROOT).parts]
    assert {path.relative_to(ROOT).parts[1] for path in outside_store} == {"hosts"}
    assert [path.name for path in outside_store if "Database" not in path.read_text()] == []
