"""The commands of the README and the walkthrough, as they are printed, but on free ports."""

import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from chamber import lockstep
from simulators.scenarios import make_plant
from tests.forked import PROGRAMS, run_forked
from tests.servers import Server, free_port, installed, wait_for

ROOT = Path(__file__).parents[2]
START_THE_DAEMON = ["chamber", "run", "chamber.toml", "&"]
MINUTES_BEFORE = {"start": 1, "sample": 3, "result": 15}  # that the walkthrough's reader waits


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    return [shlex.split(line, comments=True) for block in blocks for line in block.splitlines() if line]


class Reader:
    def __init__(self, folder, servers):
        self.folder, self.servers, self.output = folder, servers, ""
        self.plc, self.web = free_port(), free_port()

    def type(self, program, *words):
        words = [word.replace("5020", str(self.plc)) for word in words]
        if words[-1] == "&":
            self._start(program, words[:-1])
            return
        if program in PROGRAMS:
            done = run_forked([program, *words], "a password\n")
        else:
            done = subprocess.run([installed(program), *words], capture_output=True, text=True)
        assert done.returncode == 0, (words, done.stderr)
        self.output += done.stdout

    def _start(self, program, words):
        if program == "chamber-sim":
            port, words = self.plc, [*words, "--port", self.plc]
        else:
            port, config = self.web, self.folder / words[-1]
            config.write_text(config.read_text().replace("8750", str(port)))
        self.servers.enter_context(Server([program, *words], port, self.folder / f"{program}.log"))

    def condition_on_the_page(self):
        answer = httpx.get(f"http://127.0.0.1:{self.web}/api/chambers", trust_env=False).json()
        return [chamber["condition"] for chamber in answer["chambers"]]


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as servers:
        yield Reader(tmp_path, servers)


def test_the_readme(reader):
    makefile = (ROOT / "Makefile").read_text()
    for program, *words in commands("README.md"):
        if program == "make":  # the demo has a test of its own
            assert f"\n{words[0]}:" in makefile
        else:
            reader.type(program, *words)
    assert "fault rh_loop" in reader.output
    assert "no change" in reader.output and list(reader.folder.glob("*.html"))


def test_the_walkthrough_begins_with_a_chamber_in_tolerance(reader):
    steps = commands("docs/walkthrough.md")
    for command in steps[: steps.index(START_THE_DAEMON) + 1]:
        reader.type(*command)
    wait_for(lambda: reader.condition_on_the_page() == ["ok"], "a green chamber")


def test_the_walkthrough_ends_with_an_approved_pass(reader):
    # Lockstep stands in for the daemon, since an accelerated one leaves gaps on a busy computer.
    plants = {"hall-a": make_plant("steady", seed=0)}
    for command in commands("docs/walkthrough.md"):
        if command[1] == "test" and command[2] in MINUTES_BEFORE:
            lockstep.run("chamber.toml", plants, MINUTES_BEFORE[command[2]])
        if command != START_THE_DAEMON:
            reader.type(*command)
    for line in "\nPASS", "it agrees", "within the limit value", "Wang approved it", "The bundle is intact":
        assert line in reader.output
    report = (reader.folder / "test-1-report.html").read_text(encoding="utf-8")
    assert all(text in report for text in ("MDF 16 mm", "2611-B", "0.048"))


def test_the_chinese_walkthrough_has_the_same_commands():
    chinese = commands("docs/walkthrough.zh.md")
    chinese.remove(["sed", "-i", '1i language = "zh"', "chamber.toml"])
    assert chinese == commands("docs/walkthrough.md")


def test_every_link_in_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
                assert anchor in anchors, (page.name, file, anchor)
