"""Results as Markdown tables, ready for docs/performance.md."""


def print_markdown(headings, rows):
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def print_targets(targets):
    print_markdown(["Target", "Measured", "Limit", "Met"], targets)


def at_most(title, value, limit):
    return [title, value, f"at most {limit:,}", "yes" if value <= limit else "no"]


def at_least(title, value, limit):
    return [title, value, f"at least {limit:,}", "yes" if value >= limit else "no"]


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
    return f"{value:,}" if isinstance(value, int) else value or ""
