"""The README and the short pages run as they are written, and no link is broken."""

import re

import pytest

from tests.pages import ROOT, blocks, run_shell

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "name", ["README.md", "docs/weights.md", "docs/weight-methods.md", "docs/from-alchemy.md"]
)
def test_a_page_runs_and_shows_what_it_prints(name, command, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    printed = ""
    for language, code in blocks((ROOT / name).read_text(encoding="utf-8"), "sh", "text", "python"):
        if language == "sh":
            steps = [step for step in code.strip().split(" && ") if not step.startswith(("pip ", "pytest"))]
            printed += run_shell("\n".join(steps), command)
        elif language == "text":
            assert code in printed
        else:
            exec(code, {})
    assert printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
