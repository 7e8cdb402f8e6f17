"""What all commands of `weft` share: help, the manual page, completion and colours."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from servers import WEFT, weft

COMMANDS = re.findall(r"^  ([a-z]+)  ", weft("--help").stdout, re.MULTILINE)


def options_of(command):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", weft(command, "--help").stdout, re.MULTILINE))


def complete(line):
    words = line.split(" ")
    script = 'source <("$0" completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))'
    script += '; _weft weft "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    return set(subprocess.check_output(["bash", "-c", script, WEFT, *words], text=True).split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_examples_and_is_in_the_manuals_and_the_completions(command):
    text = weft(command, "--help").stdout
    assert text == weft("help", command).stdout
    assert re.search(rf"Examples:\n  # .+\n  .*weft {command}", text)
    section = weft("manual").stdout.replace("\\-", "-").split(f'.SS "weft {command}\\&')[1].split(".SS")[0]
    assert [option for option in options_of(command) - {"--help"} if option not in section] == []
    assert complete(f"weft {command} --") == options_of(command)
    assert any(f"weft {command}" in page.read_text() for page in Path(__file__).parents[2].glob("docs/*.md"))


def test_bash_completes_commands_and_choices():
    assert complete("weft d") == {"devices", "doctor"}
    assert complete("weft cache ") == {"show", "clear"}
    assert "sleep" in complete("weft profile --json -- slee")
    assert complete("weft profile -- sleep --") == set()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cache", "empty"], 'takes show|clear, not "empty"'),
        (["profile", "--json=yes", "true"], "--json takes no value"),
        (["profile", "-x", "true"], 'unknown option "-x"'),
        (["completion"], "takes bash|zsh|fish"),
        (["new\nline"], 'unknown command "new line"'),
    ],
)
def test_wrong_usage_is_one_line(arguments, cause):
    result = weft(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert cause in line


def test_a_programs_options_are_its_own():
    assert weft("profile", "-o", os.devnull, "printf", "%s ", "--help", "--json", "--").stdout == "--help --json -- "


@pytest.mark.parametrize(("no_color", "is_styled"), [("", True), ("1", False)])
def test_a_terminal_gets_colours_unless_refused(no_color, is_styled):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    subprocess.run([WEFT, "profile", "true"], env=environment, stdout=theirs, stderr=subprocess.DEVNULL, check=True)
    assert (b"\x1b[" in os.read(ours, 4096)) == is_styled
    os.close(ours)
    os.close(theirs)
