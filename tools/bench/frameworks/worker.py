"""The process that runs one framework's loops: `worker.py FILE DESCRIPTOR`.

Each function `loop_NAME` in FILE prepares a Loop. Requests and replies are lines of JSON.
"""

import dataclasses
import gc
import hashlib
import importlib
import json
import re
import socket
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

PREPARING_STEPS = 2


@dataclasses.dataclass
class Loop:
    """A seeded loop. Its result should change from step to step, so that a stale one shows."""

    step: Callable[[], Any]
    fetch: Callable[[Any], bytes]  # A step's result. It waits for all that the steps began.
    least_steps: int = 3  # In a slice.


class Session:
    def __init__(self, file: Path) -> None:
        sys.path.insert(0, str(file.parent))
        self.module = importlib.import_module(file.stem)
        self.loop: Loop | None = None
        self.digest = hashlib.sha256()

    def prepare(self, function: str) -> dict[str, Any]:
        self.loop = None
        gc.collect()
        self.loop = getattr(self.module, function)()
        self.digest = hashlib.sha256()
        self.run(PREPARING_STEPS)
        maps = Path("/proc/self/maps").read_text(errors="replace")
        libraries = set(re.findall(r"/.*/lib(?:cuda\.so|hywait)[^/\n]*", maps))
        return {"least_steps": self.loop.least_steps, "libraries": sorted(libraries)}

    def run(self, steps: int) -> dict[str, Any]:
        assert self.loop
        step, fetch = self.loop.step, self.loop.fetch
        self.digest.update(fetch(step()))  # Untimed: it takes the device from the other process.
        result = None
        started_s, started_cpu_s = time.perf_counter(), time.process_time()
        for _ in range(steps):
            result = step()
        fetched = fetch(result)
        wall_s, cpu_s = time.perf_counter() - started_s, time.process_time() - started_cpu_s
        self.digest.update(fetched)
        return {"wall_s": wall_s, "cpu_s": cpu_s, "digest": self.digest.hexdigest()[:12]}


def main() -> int:
    with socket.socket(fileno=int(sys.argv[2])) as channel:
        channel.set_inheritable(False)
        try:
            session = Session(Path(sys.argv[1]).resolve())
            for line in channel.makefile():
                request = json.loads(line)
                if "prepare" in request:
                    reply = session.prepare(request["prepare"])
                else:
                    reply = session.run(request["steps"])
                channel.sendall(json.dumps(reply).encode() + b"\n")
        except Exception as error:
            traceback.print_exc()
            channel.sendall(json.dumps({"error": f"{error!r:.300}"}).encode() + b"\n")
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
