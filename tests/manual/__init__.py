"""Runs the examples in README.md and docs/*.md. Each page starts in an empty folder, and is run from top to bottom.

What happens to a block depends on the words after its opening fence:

    console                  Each `$ command` runs in bash, and must print the lines below it, errors included.
                             `cd` and `export` last for the page. It must exit with 0, or end in `# exits with 1`.
    toml file=NAME           Is written to that file, in any language. `append=NAME` adds to the file.
    python run               Runs as a script, and must succeed.
    any other sh, toml       Is only parsed, as suits an example that needs a Cloudflare account or never ends:
    or python block,         `edgekeeper …` lines by the command line, `EDGEKEEPER_…=` lines and TOML as settings, and
    or an indented one       Python by compiling it and running its imports. `unchecked` after the language opts out.

In shown output, spacing is free, `…` stands for any text, and a line of only `…` for any lines. Ids, times, durations
and the folder's path (write `/home/you/app`) may differ. An id that one command showed can be typed in a later one.

A comment prepares what the reader has but the page does not show:

    <!-- test: $ rm bucket/go/summer -->     runs a command
    <!-- test: shop -->                      runs the function of that name in `scenes.py`

After `<!-- test: servers -->`, the `https://….example.com/mcp` of `scenes.py` are simulated servers on loopback.

To put the real output into a page, run `.venv/bin/python -m tests.manual docs/PAGE.md`, and read the diff.
"""
