"""A baseline as a file, to be kept beside a server's code. Its text changes only when the tools' meaning does."""

import json
from pathlib import Path

from assets.fleet.probe.fingerprints import schema_fingerprint, toolset_fingerprint
from assets.fleet.probe.observation import Baseline
from assets.fleet.probe.tools import ToolList, visible
from resources import javascript
from resources.errors import UsageError

FORMAT_VERSION = 1


def write_baseline(file: Path, tools: ToolList) -> None:
    document = {
        "format_version": FORMAT_VERSION,
        "instructions": tools.instructions,
        "tools": sorted(tools.parse(), key=lambda tool: str(tool["name"])),
    }
    text = json.dumps(document, indent=2, ensure_ascii=False)
    # A reviewer must see what cannot be seen.
    shown = (each if each == "\n" or visible(each) == each else json.dumps(each)[1:-1] for each in text)
    file.write_text("".join(shown) + "\n", "utf-8")


def read_baseline(file: Path) -> Baseline:
    try:
        match javascript.parse(file.read_text("utf-8-sig")):
            case {"format_version": 1, "instructions": str() | None as instructions, "tools": list(tools)}:
                return Baseline(toolset_fingerprint(tools), schema_fingerprint(tools), ToolList.of(tools, instructions))
        problem = "it is not a baseline"
    except OSError as error:
        problem = str(error.strerror).lower()
    except (ValueError, RecursionError) as error:
        problem = f"it is damaged ({error})"
    raise UsageError(f"Cannot use {file}: {problem}. Make one with `edgekeeper probe URL --save-baseline {file}`.")
