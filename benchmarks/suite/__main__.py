"""Run one part of the suite: python -m benchmarks.suite <part> [its options]."""

import argparse
import importlib
import sys

PARTS = (
    "tables",
    "text",
    "fine_tune",
    "records",
    "source_model",
    "own_classes",
    "labeling",
    "related",
    "first_labels",
    "speed",
    "hand_written",
    "picture",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    part = parser.parse_args(sys.argv[1:2]).part
    importlib.import_module(f"benchmarks.suite.{part}").main(sys.argv[2:])
