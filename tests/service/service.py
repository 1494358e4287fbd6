"""service.py HYWAIT LAYER JOB [TEST...]: hywait as an administrator uses it, by docs/service.md."""

import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HYWAIT, LAYER, JOB = sys.argv[1:4]
DOCS = Path(__file__).resolve().parents[2] / "docs"
MANUAL = (DOCS / "service.md").read_text()
SANITIZED = re.search(rb"__[at]san_init", Path(JOB).read_bytes())
PATIENCE_S = 60
NOBODY = 65534
SUMS = [
    "waits",
    "failures",
    "waited_ns",
    "cpu_ns",
    "saved_ns",
    "spun_ns",
    "slept_ns",
    "native_ns",
    "wakeups",
    "late_ns",
    "late_bound_ns",
    "overslept_ns",
]
# A busy machine could hide from hywait that the simulated driver spins.
SLEEPING = "futex,driver-wait=spins"

HAS_TWO_USERS = (
    os.geteuid() == 0 and subprocess.run(["test", "-x", HYWAIT], user=NOBODY).returncode == 0
)
as_two_users = unittest.skipUnless(
    HAS_TWO_USERS, "it needs root, and a build that another user can reach"
)


def block_with(text):
    return next(block for block in re.findall(r"```\w*\n(.*?)```", MANUAL, re.S) if text in block)


def until(find):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*(keys_in(each) for key, each in value.items() if key != "chosen"))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        self.folder.chmod(0o755)
        self.name = "job-" + self.folder.name
        self.job = self.folder / self.name
        self.job.symlink_to(JOB)
        self.environment = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("HYWAIT_", "XDG_"))
        }
        self.environment["HOME"] = str(self.folder)

    def hywait(self, *arguments, status=0, **options):
        done = subprocess.run(
            [HYWAIT, *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=self.folder,
            env=self.environment,
            timeout=PATIENCE_S,
            stdin=subprocess.DEVNULL,
            **options,
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done

    def start(self, *arguments, launcher=(), layer=True, options=None, **variables):
        if layer and not launcher:
            variables["OPENCL_LAYERS"] = LAYER
        process = subprocess.Popen(
            [*launcher, self.job, *map(str, arguments)],
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.folder,
            env=self.environment | variables,
            **options or {},
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        if not process.stdout.readline():
            self.fail(process.stderr.read())
        return process

    def step(self, process):
        print(file=process.stdin, flush=True)
        self.assertTrue(process.stdout.readline())

    def stop(self, process):
        process.terminate()
        self.assertEqual(process.wait(PATIENCE_S), -signal.SIGTERM)
        return process.stderr.read()

    def processes(self, *target, **options):
        return json.loads(self.hywait("status", "--json", *target, **options).stdout)["processes"]

    def queues(self, process):
        (listed,) = self.processes(process.pid)
        for queue in listed["queues"]:
            self.assertLessEqual(queue["cpu_ns"] + queue["saved_ns"], queue["waited_ns"])
        return listed["queues"]

    def policies(self, process):
        return [queue["policy"] for queue in self.queues(process)]

    def report(self):
        report = json.loads((self.folder / "report.json").read_text())
        for key, total in [
            ("waits",) * 2,
            ("waited_ns",) * 2,
            ("wakeups",) * 2,
            ("saved_ns",) * 2,
            ("cpu_ns", "waiter_cpu_ns"),
        ]:
            self.assertEqual(sum(queue[key] for queue in report["queues"]), report[total], key)
        self.assertEqual(report["waiter_cpu_ns"] + report["other_cpu_ns"], report["waiting_cpu_ns"])
        self.assertLessEqual(report["waiting_cpu_ns"], report["process_cpu_ns"])
        for queue in report["queues"]:
            for key in SUMS:
                self.assertEqual(sum(kernel[key] for kernel in queue["kernels"]), queue[key], key)
            for row in [queue, *queue["kernels"]]:
                self.assertGreaterEqual(min(row[key] for key in SUMS), 0)
                self.assertEqual(sum(row["chosen"].values()), row["waits"])
                self.assertLessEqual(
                    row["spun_ns"] + row["slept_ns"] + row["native_ns"], row["waited_ns"]
                )
                self.assertLessEqual(row["cpu_ns"] + row["saved_ns"], row["waited_ns"])
                self.assertLessEqual(row["late_ns"], row["late_bound_ns"])
        return report

    def page_of(self, process):
        (page,) = [
            path
            for path in Path(f"/proc/{process.pid}/fd").iterdir()
            if re.match("/memfd:hywait|/dev/shm/#", os.readlink(path))
        ]
        return page

    def open_to_damage(self, process):
        self.page_of(process).chmod(0o600)
        return open(self.page_of(process), "r+b", buffering=0)


class Recipe(Case):
    def test_a_service_is_watched_changed_traced_and_stopped(self):
        unit = block_with("[Service]").replace("/usr/local/lib/hywait", str(Path(LAYER).parent))
        variables = dict(
            re.findall(
                r"^Environment=(\w+)=(\S+)$", unit.replace("%S/encoder", str(self.folder)), re.M
            )
        )
        if SANITIZED:  # Its runtime must come first.
            del variables["LD_PRELOAD"]
        rules = self.folder / "hywait.conf"
        rules.write_text(block_with("program:encoder").replace("encoder", self.name))
        began = time.time()
        service = self.start(layer=False, HYWAIT_CONFIG=str(rules), **variables)

        self.assertEqual(self.policies(service), ["power", "power"])
        self.assertRegex(self.hywait("status").stdout, rf"{service.pid} +{self.name} +0: Simulated")
        until(lambda: all(queue["saved_share"] > 0 for queue in self.queues(service)))
        first = self.queues(service)

        for line in block_with("hywait set encoder").splitlines():
            self.hywait(*line.split("#")[0].replace("encoder", self.name).split()[1:])
        until(lambda: self.policies(service) == ["native", "native"])
        until(lambda: all(queue["saved_share"] == 0 for queue in self.queues(service)))
        off = self.queues(service)
        self.assertEqual({queue["left_alone"] for queue in off}, {"native"})

        self.hywait("set", service.pid, "balanced")
        self.hywait("trace", self.name, "trace.json", "--seconds", 1, "--force")
        self.assertIn("--policy", self.hywait("tune", "trace.json", "--policy", "power").stdout)
        last = self.queues(service)
        self.assertEqual(self.stop(service), "")

        report = self.report()
        self.assertEqual(report["program"], str(self.job))
        self.assertLessEqual(report["waited_ns"], report["elapsed_ns"])
        self.assertLessEqual(report["elapsed_ns"], (time.time() - began) * 1e9)
        self.assertEqual(len(report["queues"]), 2)
        for readings in zip(first, off, last, report["queues"], strict=False):
            self.assertEqual(readings[-1]["policy"], "balanced")
            for key in ["waits", "waited_ns", "wakeups"]:
                figures = [reading[key] for reading in readings]
                self.assertEqual(figures, sorted(figures), key)
        self.assertNotIn(service.pid, [process["pid"] for process in self.processes()])

    def test_every_key_is_documented(self):
        job = self.start("steps", HYWAIT_REPORT="report.json")
        status = json.loads(self.hywait("status", "--json", job.pid).stdout)
        metrics = re.findall(r"^# TYPE (\w+)", self.hywait("status", "--prometheus").stdout, re.M)
        self.stop(job)
        manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
        for key in keys_in(status) | keys_in(self.report()) | set(metrics):
            self.assertTrue(f"`{key}`" in manual, key)


class Status(Case):
    def test_an_idle_process_shows_every_wait_and_agrees_with_its_report(self):
        job = self.start("steps", 20, HYWAIT_POLICY=SLEEPING, HYWAIT_REPORT="report.json")
        (queue,) = self.queues(job)
        self.assertEqual((queue["waits"], queue["source"]), (20, "drop-in"))
        self.assertGreater(queue["saved_ns"], 0)
        until(lambda: self.queues(job)[0]["waits_per_second"] == 0)
        self.stop(job)
        (row,) = self.report()["queues"]
        self.assertEqual((row["waits"], row["wakeups"]), (20, queue["wakeups"]))

    def test_the_library_and_the_drop_in_are_each_counted_once(self):
        alone = self.start("library", 7, layer=False)
        both = self.start("library", 7, HYWAIT_REPORT="report.json")
        for job, expected in (alone, {"library": 7}), (both, {"library": 7, "drop-in": 1}):
            self.assertEqual(
                {queue["source"]: queue["waits"] for queue in self.queues(job)}, expected
            )
        self.stop(both)
        report = self.report()
        self.assertEqual(
            {row["library"]: row["waits"] for row in report["queues"]}, {True: 7, False: 1}
        )
        self.assertEqual(report["processes"], 1)

    def test_queues_that_are_gone_or_have_no_row_still_count(self):
        queues = self.queues(self.start("queues", 140))
        self.assertEqual(sum(queue["waits"] for queue in queues), 140)
        self.assertEqual((len(queues), queues[-1]["index"]), (65, -1))

    def test_a_cpu_device_is_counted_and_still_takes_orders(self):
        job = self.start("steps", 20, HYWAIT_SIMGPU="cpu-device,sleep-wait")
        (queue,) = self.queues(job)
        self.assertEqual((queue["waits"], queue["left_alone"]), (20, "cpu-device"))
        self.assertGreater(queue["waited_ns"], 0)
        self.hywait("set", job.pid, "spin")
        self.step(job)
        (queue,) = self.queues(job)
        self.assertEqual((queue["waits"], queue["policy"]), (40, "spin"))
        self.assertGreater(queue["cpu_ns"], 0)

    def test_it_says_why_a_driver_is_left_alone(self):
        job = self.start("steps", HYWAIT_POLICY="driver-wait=sleeps")
        self.assertEqual(self.queues(job)[0]["left_alone"], "driver-sleeps")
        self.assertIn("already sleeps", self.hywait("status", job.pid).stdout)

    def test_it_says_when_a_busy_host_overrides_a_policy(self):
        core = {min(os.sched_getaffinity(0))}
        pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, core)}
        job = self.start(HYWAIT_POLICY="latency,driver-wait=spins", options=pinned)
        self.start(HYWAIT_POLICY="spin,driver-wait=spins", options=pinned)
        until(lambda: re.search("host is busy|CPU quota", self.hywait("status", job.pid).stdout))

    @unittest.skipIf(SANITIZED, "they would take too much memory")
    def test_two_hundred_forked_workers_are_listed(self):
        parent = self.start("workers", 199)
        for _ in range(199):
            parent.stdout.readline()
        began = time.monotonic()
        listed = self.processes(self.name)
        print(f"200 processes were listed in {(time.monotonic() - began) * 1000:.0f} ms")
        self.assertEqual(
            sorted(sum(queue["waits"] for queue in process["queues"]) for process in listed),
            [1] * 199 + [2],
        )

    def test_a_launcher_stands_for_its_program(self):
        launcher = self.start("steps", launcher=[HYWAIT, "run", "--report=report.json", "--"])
        self.assertEqual(self.queues(launcher)[0]["waits"], 10)

    def test_watching_ends_with_the_process(self):
        job = self.start()
        with subprocess.Popen(
            [HYWAIT, "status", "--watch", "--json", str(job.pid)],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as watcher:
            first, second = (
                json.loads(watcher.stdout.readline())["processes"][0]["queues"][0] for _ in range(2)
            )
            self.stop(job)
            self.assertEqual(watcher.wait(PATIENCE_S), 1)
        self.assertGreater(second["waits"], first["waits"])

    def start_with_odd_name(self):
        self.job = self.folder / os.fsdecode(b'a"b\\c\n\x1b[2J\xff\xc3\xa9')
        self.job.symlink_to(JOB)
        return self.start("library")

    def test_names_stay_text(self):
        job = self.start_with_odd_name()
        self.assertEqual(self.processes(job.pid)[0]["program"], 'a"b\\c??[2J?é')
        self.assertNotIn("\x1b", self.hywait("status").stdout)

    @unittest.skipUnless(shutil.which("promtool"), "promtool, from prometheus, is not installed")
    def test_promtool_accepts_the_metrics(self):
        job = self.start_with_odd_name()
        metrics = self.hywait("status", "--prometheus", job.pid).stdout
        self.assertRegex(metrics, r'hywait_waits_total\{.*source="library",queue="0"\} 10\n')
        subprocess.run(["promtool", "check", "metrics"], input=metrics, text=True, check=True)


class Set(Case):
    def test_queues_are_chosen_by_selector(self):
        job = self.start()
        for arguments, expected in [
            ("--queue 1 futex", ["balanced", "futex"]),
            ("power --queue INDEX:0=spin", ["spin", "power"]),
            ("--queue device:simulated=Backoff", ["Backoff"] * 2),
        ]:
            self.hywait("set", job.pid, *arguments.split())
            until(lambda: self.policies(job) == expected)

    def test_a_wrong_request_changes_nothing(self):
        job = self.start()
        for arguments, status, cause in [
            ("turbo", 2, "turbo"),
            ("", 2, "name a policy"),
            ("power --queue 1=max-late=soon", 2, "soon"),
            ("--queue kernel:busy power", 2, "restart"),
            ("power --queue 9=spin", 1, "index:9"),
        ]:
            done = self.hywait("set", job.pid, *arguments.split(), status=status)
            self.assertIn(cause, done.stderr)
        plugin = Path(JOB).with_name("liblayer_plugin.so")
        self.assertIn(
            "keeps", self.hywait("set", job.pid, "nap", "--plugin", plugin, status=1).stderr
        )
        self.assertIn("nobody-has", self.hywait("set", "nobody-has", "power", status=1).stderr)
        self.assertEqual(
            {(queue["policy"], queue["pending_policy"]) for queue in self.queues(job)},
            {("balanced", None)},
        )

    def test_idle_and_later_queues_take_it_when_they_are_used(self):
        job = self.start("queues", 0)
        self.assertIn("next use", self.hywait("set", job.pid, "power").stdout)
        self.step(job)
        self.assertEqual(
            [(queue["policy"], queue["pending_policy"]) for queue in self.queues(job)],
            [("balanced", "power"), ("power", None)],
        )

    def test_a_wait_in_progress_takes_it(self):
        job = self.start("one-wait", HYWAIT_POLICY=SLEEPING)
        self.hywait("set", job.pid, "power")
        until(lambda: self.policies(job) == ["power"])

    def test_native_turns_off_kernels_rules_and_the_library_too(self):
        job = self.start(
            "library",
            2,
            HYWAIT_POLICY=SLEEPING,
            HYWAIT_REPORT="report.json",
            HYWAIT_QUEUE="kernel:busy=" + SLEEPING,
        )
        before = [queue["wakeups"] for queue in self.queues(job)]
        self.hywait("set", job.pid, "native")
        self.step(job)
        self.assertEqual(
            [(queue["policy"], queue["wakeups"]) for queue in self.queues(job)],
            [("native", wakeups) for wakeups in before],
        )


class Trace(Case):
    def test_each_trace_is_complete_and_gives_its_descriptor_back(self):
        job = self.start()
        descriptors = os.listdir(f"/proc/{job.pid}/fd")
        for _ in range(2):
            self.hywait("trace", job.pid, "trace.json", "--seconds", 0.5, "--force")
            text = (self.folder / "trace.json").read_text()
            self.assertGreater(len(json.loads(text)["traceEvents"]), 10)
            self.assertRegex(text, '"complete": *true')
        self.assertEqual(os.listdir(f"/proc/{job.pid}/fd"), descriptors)

    @unittest.skipIf(SANITIZED, "a sanitizer may not start a thread after a fork")
    def test_a_child_is_traced_as_its_parent_was(self):
        job, trace = self.start("late-fork"), ["trace.json", "--seconds=0.5", "--force"]
        self.hywait("trace", job.pid, *trace)
        print(file=job.stdin, flush=True)
        self.hywait("trace", int(job.stdout.readline()), *trace)

    def test_a_refusal_gives_the_reason_and_leaves_no_file(self):
        for job, cause in [
            (self.start(HYWAIT_TRACE="own.json"), "already"),
            (self.start("steps"), "idle"),
        ]:
            done = self.hywait("trace", job.pid, "trace.json", "--seconds=1", "--force", status=1)
            self.assertIn(cause, done.stderr)
            self.assertFalse((self.folder / "trace.json").exists())
        self.assertIn("one PID", self.hywait("trace", self.name, "trace.json", status=1).stderr)


class Guest(Case):
    def test_a_filter_that_kills_on_memory_files_is_survived(self):
        job = self.start("sandboxed")
        self.hywait("set", job.pid, "power")
        self.assertIn("--force", self.hywait("trace", job.pid, "trace.json", status=1).stderr)
        self.hywait("trace", job.pid, "trace.json", "--seconds=0.5", "--force")
        self.assertEqual(self.policies(job), ["power", "power"])

    @unittest.skipIf(SANITIZED, "a sanitizer needs more stack")
    def test_the_smallest_stack_can_take_orders(self):
        job = self.start("small-stack")
        self.hywait("set", job.pid, "--queue", "device:sim", "power,max-late=1ms")
        self.hywait("trace", job.pid, "trace.json", "--seconds=0.5", "--force")
        self.assertEqual(self.policies(job), ["power,max-late=1ms"])

    @unittest.skipIf(SANITIZED, "a sanitizer may write a file of its own")
    def test_a_process_with_nowhere_for_its_page_still_runs(self):
        def limit(kind, amount):
            return {"options": {"preexec_fn": lambda: resource.setrlimit(kind, (amount, amount))}}

        for hindrance in (
            limit(resource.RLIMIT_FSIZE, 0),
            limit(resource.RLIMIT_NOFILE, 16),
            {"HYWAIT_STATUS": " Off"},
        ):
            job = self.start("steps", **hindrance)
            self.assertIn("no queue", self.hywait("status", job.pid, status=1).stderr)
            self.step(job)

    def test_a_child_cannot_write_to_its_parents_page(self):
        job = self.start("late-fork")
        print(file=job.stdin, flush=True)
        maps = Path(f"/proc/{int(job.stdout.readline())}/maps").read_text()
        self.assertEqual(len(re.findall("/memfd:hywait |/dev/shm/#", maps)), 1)

    def test_the_page_cannot_be_cut_short(self):
        page = self.page_of(self.start())
        if "memfd" not in os.readlink(page):
            self.skipTest("under a seccomp filter the page is not sealed")
        self.assertRaises(PermissionError, os.truncate, page, 0)

    @unittest.skipIf(os.geteuid() == 0 and not HAS_TWO_USERS, "root may write to any file")
    def test_under_a_filter_its_user_can_change_the_page_but_not_cut_it_short(self):
        user = NOBODY if HAS_TWO_USERS else None
        job = self.start("sandboxed", options={"user": user})
        for policy in "power", "futex":
            for accident in ': >"$0"', 'truncate -s 0 "$0"':
                line = ["sh", "-c", accident, self.page_of(job)]
                done = subprocess.run(line, user=user, capture_output=True, env={})
                self.assertIn(b"Permission denied", done.stderr)
            self.hywait("set", job.pid, policy, user=user)
            until(lambda: self.policies(job) == [policy] * 2)
        self.hywait("trace", job.pid, "/dev/null", "--seconds=0.5", "--force", user=user)

    def test_under_a_filter_the_page_is_sealed_on_request_or_not_made(self):
        job = self.start("mild-filter", HYWAIT_STATUS=" Sealed")
        self.assertRaises(PermissionError, os.truncate, self.page_of(job), 0)
        self.hywait("set", job.pid, "power")
        self.step(job)
        self.assertEqual(self.policies(job), ["power"])
        job = self.start("refusing-filter", HYWAIT_STATUS="sealed")
        self.assertIn("no queue", self.hywait("status", job.pid, status=1).stderr)
        self.step(job)

    def test_damage_harms_neither_the_program_nor_the_commands(self):
        job = self.start("steps", 2, HYWAIT_POLICY=SLEEPING, HYWAIT_REPORT="report.json")
        chance, fillers = random.Random(1), [b"\xff", b"\x7f", b"\x80", b"\0"] + [None] * 8
        with self.open_to_damage(job) as page:
            magic, size = page.read(8), len(page.read())
            for filler in fillers:
                page.seek(0)
                page.write(magic + (filler * size if filler else chance.randbytes(size)))
                self.step(job)
                self.queues(job)
                self.hywait("status", job.pid)
                series = re.findall(r"^\w.*}", self.hywait("status", "--prometheus").stdout, re.M)
                self.assertEqual(len(series), len(set(series)))
            page.seek(0)
            page.write(bytes(8))
        self.assertIn("damaged", self.hywait("set", job.pid, "spin", status=1).stderr)
        self.stop(job)
        (queue,) = self.report()["queues"]
        self.assertEqual((queue["policy"], queue["waits"]), (SLEEPING, 2 * (len(fillers) + 1)))

    def test_an_order_that_is_damaged_is_not_obeyed(self):
        job = self.start("steps")
        self.hywait("set", job.pid, "power")
        with self.open_to_damage(job) as page:
            page.seek(page.read().index(b"power"))
            page.write(b"futex")
        self.step(job)
        self.assertEqual(self.policies(job), ["balanced"])

    @as_two_users
    def test_another_user_can_neither_see_nor_change_it(self):
        ours, theirs = self.start(), self.start(options={"user": NOBODY})
        self.assertEqual(
            [each["pid"] for each in self.processes(self.name, user=NOBODY)], [theirs.pid]
        )
        self.assertIn(
            "own user", self.hywait("set", ours.pid, "spin", status=1, user=NOBODY).stderr
        )
        self.assertEqual(self.policies(ours), ["balanced"] * 2)
        self.hywait("set", theirs.pid, "power")
        until(lambda: self.policies(theirs) == ["power"] * 2)


class Rules(Case):
    def write(self, text, encoding="utf-8", path=".config/hywait.conf"):
        (self.folder / path).parent.mkdir(exist_ok=True)
        (self.folder / path).write_bytes(text.encode(encoding))

    def test_files_work_as_they_are_saved_and_a_bad_line_warns_once(self):
        text = f"program:{self.name.upper()} = power # all\r\n\r\nspin\r\n# 0=spin\r\n 1 = futex"
        for encoding in "utf-8", "utf-8-sig", "utf-16":
            for launcher in [], [HYWAIT, "run", "--"]:
                self.write(text, encoding)
                job = self.start("serve", 0, launcher=launcher)
                self.assertEqual(self.policies(job), ["power", "futex"])
                self.assertRegex(
                    self.stop(job), r"\Ahywait: ignoring line 3 of .*conf: 'spin'.*\n\Z"
                )

    def test_variables_win(self):
        self.write("program:*=power\nprogram:other=spin\nkernel:busy=uring")
        self.write("1=backoff", path="named.conf")
        for variables, queues, kernels in [
            ({}, "power power", "uring uring"),
            ({"HYWAIT_POLICY": "futex"}, "futex futex", "futex futex"),
            ({"HYWAIT_QUEUE": "0=futex"}, "futex power", "futex uring"),
            ({"HYWAIT_CONFIG": "named.conf"}, "balanced backoff", "balanced backoff"),
        ]:
            self.stop(self.start("serve", 0, HYWAIT_REPORT="report.json", **variables))
            rows = self.report()["queues"]
            self.assertEqual([row["policy"] for row in rows], queues.split())
            self.assertEqual([row["kernels"][0]["policy"] for row in rows], kernels.split())

    def test_the_library_obeys_a_file(self):
        self.write("device:simulated=power")
        self.assertEqual(self.policies(self.start("library", layer=False)), ["power"])

    @as_two_users
    @unittest.skipIf(SANITIZED, "a sanitizer does not run set-user-ID")
    def test_a_privileged_program_ignores_its_callers_files(self):
        self.write("program:*=power")
        self.job.unlink()
        shutil.copy(JOB, self.job)
        self.job.chmod(0o4755)
        job = self.start(
            "library",
            1,
            layer=False,
            options={"user": NOBODY},
            HYWAIT_CONFIG=".config/hywait.conf",
            HYWAIT_STATUS="off",
        )
        if not re.search(rf"Uid:\s+{NOBODY}\s+0", Path(f"/proc/{job.pid}/status").read_text()):
            self.skipTest("set-user-ID has no effect here")
        self.assertEqual(self.policies(job), ["balanced"])
        self.hywait("set", job.pid, "spin", status=1, user=NOBODY)

    def test_a_file_that_cannot_be_used_warns_once(self):
        self.write("\0", path="binary")
        self.write("#" * 70000, path="huge")
        for name in "missing", "binary", "huge", ".":
            job = self.start("steps", 1, HYWAIT_CONFIG=name)
            self.assertRegex(self.stop(job), rf"\Ahywait: ignoring .*{name}.*\n\Z")
        self.assertIn("missing", self.hywait("run", "--config=missing", "true", status=2).stderr)


class Report(Case):
    def test_it_adds_up_however_the_program_waits(self):
        for policy in "balanced", SLEEPING, "spin", "native":
            self.hywait("run", "--report=report.json", "--policy", policy, self.job, "odd-ways", 5)
            self.assertEqual(self.report()["waits"], 20)

    def test_it_names_rules_that_matched_nothing(self):
        (self.folder / "rules").write_text("program:*=power\nkernel:bsy=spin\n")
        run = [
            "--config=rules",
            "--queue=0=futex",
            "--queue=7=spin",
            "--queue=kernel:b*=futex",
            "sh",
            "-c",
            '"$0" steps 1; "$0" steps 1',
            self.job,
        ]
        self.hywait("run", "--report=report.json", *run)
        unmatched = [f"kernel:bsy=spin (line 2 of {self.folder}/rules)", "index:7=spin"]
        self.assertEqual(self.report()["unmatched_rules"], unmatched)
        text = self.hywait("run", "--report", *run).stderr
        self.assertEqual(re.findall("matched nothing: (.*)", text), unmatched)

    def test_one_wait_is_in_the_singular(self):
        self.assertIn("hywait: 1 wait,", self.stop(self.start("steps", 1, HYWAIT_REPORT="1")))

    def test_its_text_survives_sigterm(self):
        self.assertIn("hywait: 10 waits", self.stop(self.start("steps", HYWAIT_REPORT="1")))

    @unittest.skipIf(SANITIZED, "a sanitizer holds one signal back during another's handler")
    def test_sigterm_ends_a_program_whose_report_nobody_reads(self):
        os.mkfifo(self.folder / "pipe")
        self.stop(self.start("steps", HYWAIT_REPORT="pipe"))

    def test_a_program_that_handles_sigterm_ends_in_its_own_way(self):
        job = self.start("handler", HYWAIT_REPORT="report.json")
        job.terminate()
        self.assertEqual((job.wait(PATIENCE_S), self.report()["waits"]), (0, 10))

    def test_a_process_finds_no_handler_before_its_first_wait(self):
        self.stop(self.start("looks-first", HYWAIT_REPORT="report.json"))
        self.assertEqual(self.report()["waits"], 10)

    def test_sigterm_keeps_the_totals_where_only_a_child_has_waited(self):
        self.stop(self.start("forked-worker", HYWAIT_REPORT="report.json"))
        self.assertEqual(self.report()["waits"], 10)
        job = self.start("spawned-worker", HYWAIT_REPORT="1", options={"start_new_session": True})
        os.killpg(job.pid, signal.SIGTERM)
        self.assertEqual(job.stderr.read().count("hywait: 10 waits"), 1)

    def finish_daemon(self, starter):
        self.assertEqual(starter.wait(PATIENCE_S), 0)
        self.step(starter)
        starter.stdin.close()
        return starter.stderr.read()

    def test_it_follows_a_daemon(self):
        launcher = {"launcher": [HYWAIT, "run", "--report=report.json", "--"]}
        for scene, waits in ("daemon", 10), ("late-daemon", 11):
            for way in launcher, {"HYWAIT_REPORT": str(self.folder / "report.json")}:
                path = self.folder / "report.json"
                self.assertEqual(self.finish_daemon(self.start(scene, **way)), "")
                until(lambda: re.match(rf'[^\n]*"waits": {waits},.*}}\n\Z', path.read_text(), re.S))
                self.assertEqual(self.report()["waits"], waits)
                path.unlink()

    def test_its_text_follows_a_daemon_and_blames_no_loader(self):
        text = self.finish_daemon(self.start("daemon", launcher=[HYWAIT, "run", "--report", "--"]))
        self.assertIn("hywait: 10 waits", text)
        self.assertNotIn("loader", text)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[4:], verbosity=2)
