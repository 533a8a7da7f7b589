"""Where the shipped policies are."""

from pathlib import Path

PRESETS = Path(__file__).parents[1] / "presets"
