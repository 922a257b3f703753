"""The program in the manual."""

from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/python.md"


def test_the_manuals_program_runs():
    if not PAGE.exists():
        pytest.skip("the manual is not here")
    names = {}
    exec(PAGE.read_text().split("```python\n")[1].split("```")[0], names)
    assert names["counts"].tolist() == [1, 2]
