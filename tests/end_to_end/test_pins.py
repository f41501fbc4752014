"""constraints.txt must install wherever the project says that it runs."""

from importlib.metadata import distributions

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from support import ROOT

OLDEST = {"python_version": "3.11", "python_full_version": "3.11.0"}


def test_no_pin_shuts_out_the_oldest_python():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    applying = {
        canonicalize_name(pin.name): pin.specifier
        for pin in pins
        if pin.marker is None or pin.marker.evaluate(OLDEST)
    }
    too_new = [
        package.name
        for package in distributions()
        if package.version in applying.get(canonicalize_name(package.name), ())
        and "3.11.0" not in SpecifierSet(package.metadata.get("Requires-Python", ""))
    ]
    assert too_new == []
