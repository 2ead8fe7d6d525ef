"""Weak labels beside gold ones, and the data of the papers' remaining experiments."""

from pathlib import Path

from easyadapt.datasets._download import find_data_home

LANGUAGES = {
    "en": "English",
    "de": "German",
    "sv": "Swedish",
    "pt": "Portuguese",
    "ru": "Russian",
    "zh": "Chinese",
}


def locate(name: str, data_home: Path | None = None) -> Path:
    """The path of a file that has been built."""
    path = find_data_home(data_home) / "incidental" / name
    if not path.is_file():
        command = f"python -m data_scripts.incidental --sets {name.partition('.')[0]}"
        raise FileNotFoundError(f"{path} is missing. Build it with: {command}")
    return path
