"""A name means one thing, so that a search for it finds one definition."""

import ast
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_class_name_is_defined_twice():
    files = defaultdict(list)
    for package in ("orchestration", "jobs", "assets", "resources"):
        for file in sorted((ROOT / package).rglob("*.py")):
            for node in ast.walk(ast.parse(file.read_text("utf-8"))):
                if isinstance(node, ast.ClassDef):
                    files[node.name.lstrip("_")].append(str(file.relative_to(ROOT)))
    assert "Services" in files
    assert {name: places for name, places in files.items() if len(places) > 1} == {}
