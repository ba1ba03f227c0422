import re
import runpy
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_api_reference_is_that_of_the_docstrings():
    assert runpy.run_path(str(ROOT / "docs/write_api.py"))["page"]() == (ROOT / "docs/api.md").read_text()


def test_every_link_in_the_manual_leads_to_a_file_and_a_heading():
    broken = []
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_every_dependency_has_its_licence_in_the_credits():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    credits = (ROOT / "docs/credits.md").read_text()
    assert [name for line in needed if (name := re.match(r"[\w.-]+", line)[0]) not in credits] == []
