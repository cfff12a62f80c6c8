"""Both papers' tables, as the demo computes them through a real server."""

import re
import subprocess

import pytest

from support.paths import PROGRAM_DIRECTORY


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Each row's numbers by its label, and the report page."""
    page = tmp_path_factory.mktemp("demo") / "demo.html"
    text = subprocess.run([PROGRAM_DIRECTORY / "fpd-demo", page], check=True, text=True,
                          stdout=subprocess.PIPE, timeout=300).stdout
    rows = [re.split("  +", line, maxsplit=1) for line in text.splitlines() if "  " in line]
    rows_by_label = {
        label: [float(x) for x in re.findall(r"-?\d+\.\d+", cells)] for label, cells in rows}
    return rows_by_label, page.read_text()


def test_karny_table_matches_the_paper(demo):
    rows_by_label, _ = demo
    assert rows_by_label["exact"][:4] == [0.817, 0.788, -0.409, 0.069]
    for actions, max_excess, published_excess in (
            ("own rule", 3.5, 2.9), ("optimal rule", 2.5, 1.9), ("zero action", 16, 15.8)):
        row = rows_by_label[f"approximate, {actions}"]
        assert 0 < row[4] <= max_excess
        assert row[-1] == published_excess


def test_helicopter_table_ranks_the_strategies(demo):
    total = {label: row[0] for label, row in demo[0].items() if row}
    assert all(1 < total[f"replay, h = {h}"] for h in (1, 2, 5, 10))
    assert total["replay, h = 10"] <= 1.15
    assert total["replay, h = 10"] < total["PD"]
    assert total["lazy, 1% of the data"] <= 1.01


def test_report_has_both_experiments(demo):
    _, page = demo
    assert "approximate, zero action" in page and "replay, h = 10" in page
    assert page.count("<figure data-chart") == 5
