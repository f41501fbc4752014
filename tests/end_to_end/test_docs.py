"""The manual's `python` and `sh` samples run as written."""

import re

import pytest

from support import ROOT, python, run

pytestmark = pytest.mark.slow

SAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{number}")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, (language, code) in enumerate(
        re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.S)
    )
]


@pytest.mark.parametrize(("language", "code"), SAMPLES)
def test_sample(language, code):
    done = python(code) if language == "python" else run("sh", "-ec", code)
    assert "Warning" not in done.stderr
