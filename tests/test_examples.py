"""Everything that a user is shown runs for real. The manual's build runs the notebooks."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import bayescov as bc

ROOT = Path(__file__).parents[1]


def run(script, folder):
    return subprocess.run(
        [sys.executable, script], cwd=folder, check=True, capture_output=True, encoding="utf-8"
    )


def test_quickstart_prints_a_summary_and_saves_the_overlay(tmp_path):
    printed = run(ROOT / "examples/quickstart.py", tmp_path).stdout
    assert re.search(r"^log_det .* departs$", printed, re.MULTILINE)
    assert (tmp_path / "overlay.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebook_is_stripped_and_in_the_manual_whose_build_runs_it(path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    assert f"notebooks/{path.stem}" in (ROOT / "docs/index.md").read_text("utf-8").splitlines()


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs/api.rst").read_text("utf-8")
    listed = set(re.findall(r"^\.\. auto\w+:: bayescov\.(\w+)$", page, re.MULTILINE))
    assert ".. every prior" in page  # which the build fills in
    assert all(issubclass(getattr(bc, name), bc.Prior) for name in set(bc.__all__) - listed)


def test_a_notebook_shows_one_progress_bar_that_ends_full():
    source = """
import time
from bayescov.progress import progress
with progress("Waiting", 30, show=True) as advance:
    for _ in range(30):
        time.sleep(0.05)
        advance(1)
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    (output,) = NotebookClient(notebook, timeout=120).execute().cells[0].outputs
    assert output.data["text/html"].count("Waiting") == 1
    assert " 100% " in output.data["text/html"]  # in the theme's own colour, outside any tag
