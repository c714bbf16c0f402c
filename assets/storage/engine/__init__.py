"""List, derive the expected rows, compare, plan and apply. The engine knows no table by name."""
