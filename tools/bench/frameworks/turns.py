"""Compares frameworks' loops, stock and under hywait.

Each framework has two processes, which take short turns at the same steps of one loop after
another. Drift in the host and the device then falls on both alike.
"""

import argparse
import ast
import contextlib
import dataclasses
import json
import math
import os
import signal
import socket
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
SUFFIX = "_loops.py"
PREFIX = "loop_"
LEAST_TURNS = 4
WARM_UP_STEPS = 50  # Or WARM_UP_S, whichever comes first.
WARM_UP_S = 0.6
EXIT_TIMEOUT_S = 15

# Results must repeat, nothing may fetch from the network, and two processes share the device.
ENVIRONMENT = {
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "HF_HUB_OFFLINE": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}

Reply = dict[str, Any]


class Failure(Exception):
    """A run that gave no figures."""


@dataclasses.dataclass(frozen=True)
class Part:
    name: str  # Such as torch/decode-item.
    file: Path
    function: str


def parts_in(file: Path) -> list[Part]:
    """Reads the file and does not import it, as that takes seconds and may fail."""
    framework = file.name.removesuffix(SUFFIX).removesuffix(".py")
    return [
        Part(f"{framework}/{node.name.removeprefix(PREFIX).replace('_', '-')}", file, node.name)
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith(PREFIX)
    ]


def built_in_parts() -> list[Part]:
    return [part for file in sorted(FOLDER.glob("*" + SUFFIX)) for part in parts_in(file)]


def parts_named(word: str) -> list[Part]:
    """By a whole name, its first words, or the path of a file of loops."""
    if word.endswith(".py") and Path(word).is_file():
        return parts_in(Path(word))
    starts = word.lower() + "/", word.lower() + "-"
    return [part for part in built_in_parts() if (part.name + "/").startswith(starts)]


class Worker:
    def __init__(self, side: str, command: list[str], timeout_s: float) -> None:
        self.side = side
        self.channel, theirs = socket.socketpair()
        self.channel.settimeout(timeout_s)
        self.replies = self.channel.makefile()
        with theirs:
            self.process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=[theirs.fileno()],
                env=ENVIRONMENT | dict(os.environ),
                start_new_session=True,
            )

    def send(self, **request: Any) -> None:
        with contextlib.suppress(OSError):  # The reply tells what became of it.
            self.channel.sendall(json.dumps(request).encode() + b"\n")

    def receive(self) -> Reply:
        try:
            line = self.replies.readline()
        except TimeoutError:
            raise Failure(f"{self.side}: no answer in {self.channel.gettimeout():g} s") from None
        except ConnectionError:
            line = ""
        reply: Reply = json.loads(line) if line else {"error": "its process died"}
        if "error" in reply:
            raise Failure(f"{self.side}: {reply['error']}")
        return reply

    def dismiss(self) -> None:
        self.replies.close()
        self.channel.close()

    def finish(self, patience_s: float) -> None:
        try:
            self.process.wait(patience_s)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Pair:
    """A framework's two processes. They start at the first request, and again after a failure."""

    def __init__(self, file: Path, launcher: list[str], options: argparse.Namespace) -> None:
        command = [options.python, str(FOLDER / "worker.py"), str(file)]
        self.commands = {"stock": command, "with hywait": launcher + command}
        self.timeout_s: float = options.timeout
        self.workers: list[Worker] = []
        self.requested: Part | None = None
        self.prepared: list[Reply] | Failure | None = None

    def begin_preparing(self, part: Part) -> None:
        if self.requested == part:
            return
        self.requested, self.prepared = part, None
        for side in list(self.commands)[len(self.workers) :]:
            self.workers.append(Worker(side, self.commands[side], self.timeout_s))
        for worker in self.workers:
            worker.send(prepare=part.function)

    def await_prepared(self) -> list[Reply] | Failure:
        if self.prepared is None:
            try:
                self.prepared = [worker.receive() for worker in self.workers]
            except Failure as failure:
                self.prepared = failure
                self.close(0)
        return self.prepared

    def take_turns(self, steps: int, turn: int) -> list[Reply]:
        replies: dict[Worker, Reply] = {}
        for worker in self.workers[:: -1 if turn % 2 else 1]:
            worker.send(steps=steps)
            replies[worker] = worker.receive()
        return [replies[worker] for worker in self.workers]

    def close(self, patience_s: float) -> None:
        for worker in self.workers:
            worker.dismiss()
        while self.workers:
            self.workers.pop().finish(patience_s)


def warm_up(pair: Pair, least_steps: int) -> float:
    """Gives the time of a stock step."""
    steps, total_steps, total_s = least_steps, 0, 0.0
    while True:
        wall_s: float = pair.take_turns(steps, 0)[0]["wall_s"]
        total_steps, total_s = total_steps + steps, total_s + wall_s
        if total_steps >= WARM_UP_STEPS or total_s >= WARM_UP_S:
            return wall_s / steps
        steps *= 2


def summarise(slices: list[Reply], steps: int, prepared: Reply) -> Reply:
    wall_s = sum(one["wall_s"] for one in slices)
    return {
        "step_s": wall_s / (steps * len(slices)),
        "cpu_share": sum(one["cpu_s"] for one in slices) / wall_s,
        "digest": slices[-1]["digest"],
        "libraries": prepared["libraries"],
    }


def measure(pair: Pair, part: Part, options: argparse.Namespace) -> Reply:
    pair.begin_preparing(part)
    prepared = pair.await_prepared()
    if isinstance(prepared, Failure):
        raise prepared
    step_s = warm_up(pair, prepared[0]["least_steps"])
    steps = max(round(options.slice_ms / 1e3 / step_s), prepared[0]["least_steps"])
    count = max(2 * round(options.seconds / (2 * steps * step_s)), LEAST_TURNS)
    turns = [pair.take_turns(steps, turn) for turn in range(count)]

    stock, ours = (summarise([turn[i] for turn in turns], steps, prepared[i]) for i in (0, 1))
    speeds = [turn[0]["wall_s"] / turn[1]["wall_s"] for turn in turns]
    return {
        "equal": stock["digest"] == ours["digest"],
        "speed": stock["step_s"] / ours["step_s"],
        "speed_error": statistics.stdev(speeds) / math.sqrt(count),
        "median_speed": statistics.median(speeds),
        "turns": count,
        "steps_per_turn": steps,
        "stock": stock,
        "hywait": ours,
    }


def compare(
    parts: list[Part], launcher: list[str], options: argparse.Namespace
) -> Iterator[tuple[str, Reply]]:
    """Gives each loop's figures, or its error, as soon as they are known."""
    by_file: dict[Path, list[Part]] = {}
    for part in parts:
        by_file.setdefault(part.file, []).append(part)
    pairs = {file: Pair(file, launcher, options) for file in by_file}
    try:
        # All the imports run at once, and end before anything is timed.
        for file, pair in pairs.items():
            pair.begin_preparing(by_file[file][0])
        for pair in pairs.values():
            pair.await_prepared()
        for file, pair in pairs.items():
            for part in by_file[file]:
                try:
                    figures = measure(pair, part, options)
                except Failure as failure:
                    pair.close(0)  # CUDA's errors last, so the next loop needs new processes.
                    figures = {"error": str(failure)}
                yield part.name, figures
            pair.close(EXIT_TIMEOUT_S)
    finally:
        for pair in pairs.values():
            pair.close(0)


def describe(name: str, figures: Reply) -> str:
    if "error" in figures:
        return f"{name}: failed: {figures['error']}"
    lines = [
        f"{name}: results {'equal' if figures['equal'] else 'DIFFER'}; "
        f"speed {figures['speed']:.2%} +/- {figures['speed_error']:.2%} of stock "
        f"(median {figures['median_speed']:.2%} of {figures['turns']} turns)"
    ]
    for side in "stock", "hywait":
        own = figures[side]
        lines.append(
            f"  {side:6} {own['step_s'] * 1e6:9.1f} us a step, {own['cpu_share']:7.2%} CPU, "
            f"digest {own['digest']}"
        )
    if figures["stock"]["libraries"] == figures["hywait"]["libraries"]:
        lines.append("  hywait was not loaded: both processes have the same libraries")
    return "\n".join(lines)
