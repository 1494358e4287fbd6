"""check.py HYWAIT: finds where the manual's links, paths and names have parted from the code."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
HYWAIT = sys.argv[1]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def says(*arguments):
    result = subprocess.run([HYWAIT, *arguments], capture_output=True, text=True, check=False)
    return result.stdout + result.stderr


def broken_links():
    for page in PAGES:
        for link, target, anchor in links(page):
            if not target.exists() or (anchor and anchor not in anchors(target)):
                yield f"{page.name} links to {link}, which is not there"


def unlisted_pages():
    listed = {target for _, target, _ in links(PAGES[0])}
    for page in set(PAGES[1:]) - listed:
        yield f"README.md does not lead to {page.name}"


def missing_paths():
    pattern = r"`((?:engine|policies|tools|tests|docs|include)/[\w./-]*)`"
    for page in PAGES:
        for path in re.findall(pattern, prose(page)):
            if not (ROOT / path).exists():
                yield f"{page.name} names {path}, which is not there"


def unknown_names():
    headers = " ".join(header.read_text() for header in ROOT.glob("include/hywait/*"))
    declared = set(re.findall(r"\w+", headers))
    declared |= set(re.findall(r"^# TYPE (\w+)", says("status", "--prometheus"), flags=re.M))
    for page in [*PAGES, *ROOT.glob("docs/man/*.scd")]:
        for name in set(re.findall(r"(?<![\w/])hywait_[a-z][a-z_]*[a-z]\b", page.read_text())):
            if name not in declared:
                yield f"{page.name} names {name}, which no header declares"


def undocumented_options():
    manual = (ROOT / "docs/man/hywait.1.scd").read_text()
    commands = re.findall(r"^\*hywait (\w+)\*", manual, flags=re.M)
    assert "run" in commands
    for command in commands:
        options = set(re.findall(r"^ +(?:-\S, )?(--[a-z-]+)", says(command, "--help"), flags=re.M))
        assert "--help" in options, command
        for option in options - {"--help", "--usage", "--version"}:
            if f"*{option}*" not in manual:
                yield f"hywait(1) lacks {command} {option}"


def undocumented_policies():
    """The command lists the policies, and the settings, when it is given a wrong one."""
    for wrong in "no-such-policy", "no-such-setting=1":
        choices = re.search(r"choose from (.*)", says("run", "--policy", wrong, "--", "true"))
        for word in choices[1].split(", "):
            for page, mark in ("docs/policies.md", "`"), ("docs/man/hywait-policy.7.scd", "*"):
                if f"{mark}{word}{mark}" not in (ROOT / page).read_text():
                    yield f"{page} lacks {word}"


CHECKS = (
    broken_links,
    unlisted_pages,
    missing_paths,
    unknown_names,
    undocumented_options,
    undocumented_policies,
)
sys.exit("\n".join(fault for check in CHECKS for fault in check()) or 0)
