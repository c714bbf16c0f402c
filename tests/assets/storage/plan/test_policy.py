"""What a run does with a row of a moved table, by phase and by what has changed since the two sides last agreed."""

import pytest

CHANGES = {
    "edit object": lambda blog: blog.write("a", title="R2"),
    "add object": lambda blog: blog.write("n", title="R2"),
    "delete object": lambda blog: blog.delete("a"),
    "edit row": lambda blog: blog.sql("UPDATE posts SET title = 'D1' WHERE id = 'a'"),
    "edit row alike": lambda blog: blog.sql("UPDATE posts SET title = 'R2' WHERE id = 'a'"),
    "add row": lambda blog: blog.sql("INSERT INTO posts VALUES ('n', 'D1')"),
    "delete row": lambda blog: blog.sql("DELETE FROM posts WHERE id = 'a'"),
}
PHASES = ["r2-only", "dual-write", "cut-over"]
OLD = "Post a"
# The title afterwards, and the outcome unless it is `same`.
CELLS = {
    "edit object": [("R2", None), ("R2", None), (OLD, "stranded")],
    "add object": [("R2", None), ("R2", None), (None, "stranded")],
    "delete object": [(None, None), (None, None), (OLD, "expected")],
    "edit row": [("D1", "conflict"), ("D1", "expected"), ("D1", "expected")],
    "add row": [("D1", "conflict"), ("D1", "expected"), ("D1", "expected")],
    "delete row": [(OLD, None), (None, "conflict"), (None, "expected")],
    "edit object, edit row alike": [("R2", None)] * 3,
    "delete object, delete row": [(None, None)] * 3,
    "edit object, edit row": [("D1", "conflict"), ("D1", "conflict"), ("D1", "stranded")],
    "add object, add row": [("D1", "conflict"), ("D1", "conflict"), ("D1", "stranded")],
    "edit object, delete row": [("R2", None), (None, "conflict"), (None, "stranded")],
    "delete object, edit row": [("D1", "conflict"), ("D1", "conflict"), ("D1", "expected")],
}


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("changes", CELLS)
def test_each_cell_and_its_settlement(blog, changes, phase):
    def state():
        outcomes = set(blog.sync().parity.outcomes) - {"same"}
        return blog.titles().get("n" if "add" in changes else "a"), ", ".join(outcomes) or None

    blog.fill("a", "b", "c").set_phase(phase)
    for change in changes.split(", "):
        CHANGES[change](blog)
    title, outcome = CELLS[changes][PHASES.index(phase)]
    assert state() == state() == (title, outcome)
    if outcome in ("conflict", "stranded"):
        assert blog.settle("d1").settled == 1
        for later in PHASES[PHASES.index(phase) :]:
            blog.set_phase(later)
            assert state() == (title, "expected"), later


@pytest.mark.parametrize("phase", PHASES)
def test_taking_r2s_side_makes_the_table_equal_its_objects(blog, phase):
    blog.fill(*"abcd").set_phase(phase)
    blog.sql("UPDATE posts SET title = 'D1' WHERE id = 'a'")
    blog.sql("DELETE FROM posts WHERE id = 'b'")
    blog.write("a", "b", title="R2")
    blog.reconcile()
    assert blog.settle("r2").failure is None
    assert blog.sync().parity.outcomes == {"same": 4}


def test_going_back_revives_and_refills_nothing(blog):
    blog.fill(*"abcd").set_phase("dual-write")
    blog.change_phase("cut-over", force=True)
    blog.write("a", "n", title="Written before the deployment")
    blog.sql("INSERT INTO posts VALUES ('n', 'Written before the deployment')")
    blog.reconcile()
    blog.sql("DELETE FROM posts WHERE id IN ('a', 'n')")
    blog.sql("UPDATE posts SET title = NULL WHERE id = 'b'")
    assert blog.change_phase("dual-write", force=True).changed
    blog.reconcile()
    assert blog.titles() == {"b": None, "c": "Post c", "d": "Post d"}
