"""The commands, YAML examples and links of the README and the docs."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from fedsynth.cli.app import app
from fedsynth.methods.catalogue import chosen_method
from fedsynth.site.site_file import SiteFile
from fedsynth.study.loading import Overrides, load_study

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

# What an example that is only a part of a study is added to.
REST_OF_A_STUDY = """
sites: {leeds: {data: leeds.csv}}
privacy: {epsilon: off}
evaluation: {target: sex}
columns:
  sex: {type: category, values: [female, male]}
  pregnancies: {type: integer}
  admitted: {type: date}
  discharged: {type: date}
  ward: {type: category, values: [A1, A2, B1]}
  hospital: {type: category, values: [north, south]}
"""


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", text_of(page))


def blocks(page, language):
    found = BLOCK.findall(text_of(page))
    return [re.sub(f"(?m)^{indent}", "", code) for indent, kind, code in found if kind == language]


def everywhere(find):
    cases = [(page, found) for page in PAGES for found in dict.fromkeys(find(page))]
    assert cases
    return pytest.mark.parametrize(
        ("page", "found"), cases, ids=[f"{page.stem}-{n}" for n, (page, _) in enumerate(cases)]
    )


def command_of(line):
    """The command that a line names, and the rest of its words."""
    command, words = get_command(app), shlex.split(line, comments=True)[1:]
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    return command, words


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@everywhere(lambda page: re.findall(r"(?m)(?:^|/)(fedsynth [^&\n]*)", "".join(blocks(page, "sh"))))
def test_a_command_line_parses(page, found):
    command, words = command_of(found)
    command.make_context(command.name, words)


@everywhere(lambda page: re.findall(r"`(fedsynth\s+[a-z][^`]*)`", prose(page)))
def test_a_command_in_a_sentence_exists_with_its_options(page, found):
    command, words = command_of(found)
    assert {word for word in words if word.startswith("--")} <= {name for each in command.params for name in each.opts}


@everywhere(lambda page: blocks(page, "yaml"))
def test_a_yaml_example_is_valid(page, found, tmp_path):
    file = tmp_path / "example.yaml"
    file.write_text(found if re.search(r"(?m)^(sites|kit):", found) else REST_OF_A_STUDY + found, encoding="utf-8")
    if re.search(r"(?m)^kit:", found):
        SiteFile.load(file)
    else:
        chosen_method(load_study([file], Overrides()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_anchors_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def test_the_readme_lists_every_page():
    assert [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name}" not in text_of(ROOT / "README.md")] == []
