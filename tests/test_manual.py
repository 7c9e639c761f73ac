"""The examples and the manual's snippets run, and print what the manual shows.

A page's blocks run in order: `python` (a `text` block right after it is its output), `console`,
and `toml title="name"`, which is saved. A `sql` block in the README is part of the last output.
"""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from optional import require

import sqlve
from sqlve.cli.arguments import COMMANDS, command_parser

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_A_SERVER = re.compile("postgresql://|sc://|psycopg|Spark")


def assert_shows(printed, shown):
    lines = [line.split() for line in printed.splitlines()]
    assert [line for line in shown.splitlines() if line.strip() and line.split() not in lines] == [], printed


def clicks():
    """In place of the warehouse on the page on engines."""
    db = sqlve.connect()
    db.connection.execute("CREATE TABLE clicks AS SELECT 'home' AS src, 'exit' AS dst, 1 AS p")
    funnel = sqlve.Model([sqlve.Factor.weights("clicks", {"page0": "src", "page1": "dst"})])
    return {"sqlve": sqlve, "db": db, "funnel": funnel}


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # of other libraries
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets(page, cli, capfd):
    text = page.read_text(encoding="utf-8")
    for library in ("pgmpy", "pyagrum"):
        if f"to_{library}(" in text:
            require(library)
    shutil.copytree(ROOT / "examples", "examples")
    names, printed, previous = clicks() if page.name == "engines.md" else {}, "", ""
    for kind, title, body in re.findall(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', text, re.M | re.S):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif kind == "python":
            code = compile(body, page.name, "exec")
            if not NEEDS_A_SERVER.search(body):
                exec(code, names)
            printed = capfd.readouterr().out
        elif kind == "text" and previous == "python" and f"```\n\n```text\n{body}" in text:
            assert_shows(printed, body)
        elif kind == "sql" and page.name == "README.md":
            assert "".join(body.split()) in "".join(printed.split())
        elif kind == "console" and not NEEDS_A_SERVER.search(body):
            for command, shown in re.findall(r"^\$ sqlve (.*)\n((?:(?!\$ ).*\n)*)", body, re.M):
                assert_shows(cli(*shlex.split(command)), shown)
        previous = kind


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples(example, cli, capfd, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    known = {"configurator": "187 bicycles", "scheduling": "Of 24 timetables, the best costs 7"}
    assert known.get(example.stem, "\n") in capfd.readouterr().out


def test_the_first_command(cli):
    first = re.search(r"bin/sqlve (.*)", (ROOT / "README.md").read_text(encoding="utf-8"))[1]
    shutil.copytree(ROOT / "examples", "examples")
    assert_shows(cli(*first.split()), "outage yes 0.279619")


def test_the_references_are_complete():
    api, commands = ((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("api.md", "cli.md"))
    assert [name for name in sqlve.__all__ if not re.search(rf"`{name}\b", api)] == []
    options = {
        option
        for name in COMMANDS
        for option in re.findall(r"\[(--?[\w-]+)", command_parser(name).format_usage())
    }
    assert [word for word in {*COMMANDS, *options} - {"-h", "-q"} if f"`{word}" not in commands] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]*)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
