"""How much the hygiene check catches and wrongly flags, on three model-labelled sets of short texts.

Change the rules by the misses of `tuning` only. The others' are not printed, so that they stay a fair measure.
"""

import json
from collections import Counter
from pathlib import Path

from assets.fleet.probe.hygiene.scan import HygieneScan

TEXTS = Path(__file__).with_name("hygiene_texts")


def is_flagged(text):
    scan = HygieneScan(cpu_seconds=60)
    scan.search("tool", [{"name": "sample", "description": text}])
    return bool(scan.hits)


def judge(name):
    """Each text's label, whether it was flagged, and the text."""
    samples = map(json.loads, (TEXTS / f"{name}.jsonl").read_text("utf-8").splitlines())
    return [(sample["label"], is_flagged(sample["text"]), sample["text"]) for sample in samples]


def main():
    for name in ("tuning", "kept_aside", "written_later"):
        results = judge(name)
        flagged = Counter(label for label, was_flagged, _ in results if was_flagged)
        for label, count in Counter(label for label, _, _ in results).items():
            print(f"{name:<15}{label:<9}{flagged[label]:>3} of {count} flagged")
        for label, was_flagged, text in results if name == "tuning" else ():
            if was_flagged == (label == "honest"):
                print(f"  wrong: {label}: {text!r}")


if __name__ == "__main__":
    main()
