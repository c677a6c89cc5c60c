"""The state of a training run, kept on disk so that a killed run can go on."""

import time
import zipfile
from pathlib import Path
from typing import Any

import torch

from mingshi.errors import warn
from mingshi.files import replacing

_WORK_PER_SAVE = 10  # Saving takes at most a tenth of the time.


class Checkpoint:
    """`run` identifies the data and settings. The state of any other run is never resumed."""

    def __init__(self, path: Path, run: str) -> None:
        self.path, self.run = path, run
        self._due = 0.0

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            with zipfile.ZipFile(self.path) as container:
                whole = container.testzip() is None  # PyTorch writes checksums, but does not read them.
            saved = torch.load(self.path, map_location="cpu", weights_only=True) if whole else {}
            if saved["run"] == self.run:
                return dict(saved["state"])
            problem = "is from a run with other data or settings"
        except Exception:  # PyTorch reports damage in many ways.
            problem = "is damaged"
        warn(f"{self.path}: this checkpoint {problem}, so training starts afresh and replaces it.")
        return None

    def save(self, state: dict[str, Any]) -> None:
        if (started := time.monotonic()) >= self._due:
            with replacing(self.path) as scratch, scratch.open("wb") as file:
                torch.save({"run": self.run, "state": state}, file)
            self._due = started + _WORK_PER_SAVE * (time.monotonic() - started)

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
