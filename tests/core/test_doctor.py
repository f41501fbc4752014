import json
import sys
from pathlib import Path

from support import run


def test_a_sound_installation_is_well():
    assert "All is well" in run("rl-mind", "doctor").stdout


def test_each_problem_is_found_and_has_its_remedy(tmp_path):
    files = {
        "random.py": "",
        "broken/torch.py": "raise OSError('DLL load failed')",
        "broken/numba.py": "import os; os._exit(139)",
        "broken/scipy-0.9.dist-info/METADATA": "Name: scipy\nVersion: 0.9\n",
        "jupyter/kernels/python3/kernel.json": json.dumps(
            {"argv": [str(tmp_path / "other/python")], "display_name": "", "language": "python"}
        ),
    }
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    variables = {"PYTHONPATH": "broken", "JUPYTER_PATH": "jupyter"}
    done = run("rl-mind", "doctor", check=False, **variables)
    assert done.returncode == 1 and "ok      environments" in done.stdout
    for words in (
        "your file random.py hides the library",
        'scipy 0.9 is not supported\n        -> "' + sys.executable,
        "Visual C++",
        "numba: Python crashed",
        "--force-reinstall numba==",
        "ipykernel install",
    ):
        assert words in done.stdout
