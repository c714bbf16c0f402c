"""Signs that a server's text is written to steer a model behind its user's back. A sign is not a verdict.

`scan` finds every string that reaches a model. `hidden` looks at its characters, and `wording` at what it says,
by the rules in `english`, `combinations`, `behaviours` and `chinese`.
`python -m benchmarks probes.hygiene` measures them.
"""
