"""The server that `edgekeeper ui` runs: its processes, and the checks that every request passes first."""
