"""The manual says what the product does: its examples run, and its quotations and links hold."""

import doctest
import functools
import os
import re
import shlex
import sysconfig

import pytest
from npu.launching import launch, launch_on_loopback

from tools import docs

from .pages import PAGES, ROOT, blocks, prose

# The `$ ` lines of a console block, with their continuations, and then the output up to the next.
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*\n)((?:(?!\$ ).*\n)*)", re.MULTILINE)
# This ends each command's output with its exit status, and leaves that in $? for the next.
SEPARATOR = 'status=$?; printf "\\0%d\\0" $status; (exit $status)\n'


def steps(page):
    """Lists the shell commands that following a page amounts to, each with its expected output."""
    found, scripts = [], [x for x in blocks(page) if x.language == "python" and not x.title]
    for block in blocks(page):
        if block.title and not block.is_excerpt:
            found.append((f"printf %s {shlex.quote(block.text)} > {block.title}\n", ""))
        elif block.language == "console":
            found += COMMAND.findall(block.text)
        elif block in scripts[-1:]:
            code = "".join(script.text for script in scripts)
            printed = "".join(re.findall(r"^# (.*\n)", code, re.MULTILINE))
            found.append((f"python -c {shlex.quote(code)}\n", printed))
    return found


def follow(steps, folder):
    (folder / "examples").symlink_to(ROOT / "examples")
    script = "".join(command + SEPARATOR for command, _ in steps) + "true"
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    run = launch_on_loopback if "torchrun" in script else launch
    printed = run("bash", "-c", script, folder=folder, may_warn=True, PATH=path)
    pieces = re.sub("foothill: compiling the npu device.*\n", "", printed).split("\0")
    successors = [command for command, _ in steps[1:]] + [""]
    for (command, want), got, status, successor in zip(
        steps, pieces[:-1:2], pieces[1::2], successors, strict=True
    ):
        assert doctest.OutputChecker().check_output(want, got, doctest.ELLIPSIS), f"{command}{got}"
        assert status == "0" or successor == "echo $?\n", f"{command}{got}"


@pytest.mark.parametrize("page", list(filter(steps, PAGES)))
def test_the_examples_run_and_print_what_the_page_says(page, tmp_path):
    follow(steps(page), tmp_path)


@pytest.mark.parametrize("step", [("echo 1\n", "2\n"), ("false\n", "")])
def test_wrong_output_and_a_failing_command_are_noticed(step, tmp_path):
    with pytest.raises(AssertionError):
        follow([step], tmp_path)


def lines(text):
    return {line.strip(" ,") for line in text.splitlines()}


@pytest.mark.parametrize("page", PAGES)
def test_code_that_is_not_run_is_quoted_from_a_file(page):
    for block in blocks(page):
        if block.is_excerpt and block.language == "yaml":  # Readers copy a workflow whole.
            assert block.text == (ROOT / block.title).read_text()
        elif block.is_excerpt:
            added = lines(block.text) - lines((ROOT / block.title).read_text())
            assert added <= {"", "// ...", "# ..."}, block.title
        else:
            assert block.title or block.language in ("python", "console", "sh", "text"), block.text


def anchors(page):
    """GitHub drops a heading's punctuation, and joins its words with hyphens."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in prose("README.md")] == []


def test_the_generated_table_and_chart_are_current():
    assert (ROOT / "docs/support.md").read_text() == docs.support_page(), "run `make docs`"
    drawn = re.findall(r">([^<]+)</text>", (ROOT / "docs/speed.svg").read_text())
    rows = docs.speedups()
    by_processor = [ratio for column in zip(*rows.values(), strict=True) for ratio in column]
    assert "|".join(["", *rows, *by_processor, ""]) in "|".join(drawn), "run `make docs`"


@functools.cache
def messages():
    """All the source's text, with adjacent string literals joined."""
    patterns = "python/**/*.py", "src/**/*.h", "cmake/*.cmake"
    patterns += "python/**/*.cc", "src/**/*.cc", "bindings/**/*.cc"
    text = "".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))
    return re.sub(r'"\s+f?"', "", text)


@pytest.mark.parametrize(
    "message", re.findall(r"^### `([^`]*)`$", prose("docs/troubleshooting.md"), re.MULTILINE)
)
def test_troubleshooting_quotes_real_messages(message):
    assert [piece for piece in message.split("...") if piece.strip() not in messages()] == []
