import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from benchmarks.experiment_files import write_pfnano
from docs import build_api
from jaxtag.cli import main

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["substructure.md", "taggers.md"])
def test_the_examples_run_and_their_assertions_hold(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    )
    assert "assert" in code
    exec(compile(code, page, "exec"), {})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["extending.md", "analysis.md", "events.md", "../README.md"])
def test_the_walks_through_run_from_top_to_bottom(name, data_folder, pf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    shutil.copy(data_folder / "pf_jets.npz", tmp_path)
    write_pfnano(tmp_path / "pfnano.root", pf)
    page, names = (ROOT / "docs" / name).read_text(), {}
    page = page.split("## First steps")[-1].split("## Installing")[0]  # of the README, only those
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", page, re.DOTALL):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            for command in code.replace("\\\n", "").splitlines():
                assert main(shlex.split(command)[1:]) == 0


def test_the_api_reference_is_current_and_complete():
    assert not list(build_api.gaps())
    written = {path.name: path.read_text(encoding="utf-8") for path in build_api.FOLDER.iterdir()}
    assert written == build_api.pages(), "run python -m docs.build_api"


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", ROOT / "data" / "README.md", *ROOT.glob("docs/**/*.md")):
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {file}#{anchor}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}
