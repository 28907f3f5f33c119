"""Progress on its way to Slicer."""

import json
from pathlib import Path


def tell(folder: Path, description: str, done: int = 0, total: int = 0) -> None:
    with (folder / "progress.jsonl").open("a", encoding="utf-8") as file:
        print(json.dumps([description, done, total]), file=file)
