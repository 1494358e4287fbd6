"""Runs tools/bench/real-programs on fake loops: real_programs.py HYWAIT."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

here = Path(__file__).parent
script = [sys.executable, here.parents[1] / "tools/bench/real-programs", "--hywait", sys.argv[1]]

with tempfile.NamedTemporaryFile() as saved:
    options = ["--seconds", "0.02", "--slice-ms", "5", "--json", saved.name]
    options.append(here / "fake_loops.py")
    run = subprocess.run([*script, *options], stdout=subprocess.PIPE, text=True)
    figures = json.load(saved)
print(run.stdout)

assert run.returncode == 1
assert figures["fake/same"]["equal"]
assert "out of luck" in figures["fake/raises"]["error"]
assert not figures["fake/differs"]["equal"] and "fake/differs: results DIFFER" in run.stdout
assert figures["fake/dies"]["error"] == "with hywait: its process died"
slower = figures["fake/slower"]
assert slower["equal"] and slower["hywait"]["step_s"] >= 1e-2
assert slower["speed"] == slower["stock"]["step_s"] / slower["hywait"]["step_s"]
assert "hywait was not loaded" in run.stdout

refused = subprocess.run([*script, "torch/nope"], stderr=subprocess.PIPE, text=True)
assert refused.returncode == 2 and "torch/decode-item" in refused.stderr
