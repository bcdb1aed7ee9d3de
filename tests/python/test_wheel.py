"""The wheel, and what pip installed from it."""

import email
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import octet
from models import CLASSIFIER, EXAMPLE

WHEEL = Path(os.environ["OCTET_WHEEL"])
PACKAGE = Path(octet.__file__).parent


def test_is_small_and_needs_numpy_alone() -> None:
    assert WHEEL.stat().st_size <= 60e6
    with zipfile.ZipFile(WHEEL) as archive:
        text = archive.read(f"octet-{octet.__version__}.dist-info/METADATA")
        names = archive.namelist()
    assert email.message_from_bytes(text).get_all("Requires-Dist") == ["numpy>=1.25"]
    assert {"octet/py.typed", "octet/_native.pyi"} <= set(names)
    assert any("licenses/onednn" in name for name in names)


def test_auditwheel_confirms_the_tag() -> None:
    report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", WHEEL], text=True)
    [minor] = re.findall(r'platform tag: "manylinux_2_(\d+)_x86_64"', " ".join(report.split()))
    assert int(minor) <= 28
    assert WHEEL.name.endswith("-cp310-abi3-manylinux_2_28_x86_64.whl")


def test_shares_no_symbol_with_other_libraries() -> None:
    """Not even with a libstdc++ that stands before Octet's in the search order."""
    script = "import ctypes; ctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL); import octet"
    environment = {"LD_DEBUG": "bindings", "LD_BIND_NOW": "1"}
    log = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    ).stderr
    pairs = set(re.findall(r"binding file (\S+) \[\d+\] to (\S+) ", log))
    ours = {
        name for pair in pairs for name in pair if PACKAGE.resolve() in Path(name).resolve().parents
    }
    assert any("dnnl" in name for name in ours)
    assert not [user for user, source in pairs if source in ours and user not in ours]
    sources = {Path(source).name for user, source in pairs if user in ours and source not in ours}
    system = r"(lib(c|m|dl|rt|pthread|gcc_s)\.so|ld-linux|(lib)?python).*"
    assert not [name for name in sources if not re.fullmatch(system, name)]


def test_the_command_calibrates_the_example_with_an_empty_environment(tmp_path: Path) -> None:
    program, output = Path(sys.executable).with_name("octet"), tmp_path / "int8.onnx"
    flags = ["--data", EXAMPLE / "calibration.npz", "--effort=fast", "--samples=16", "-o", output]
    subprocess.run([program, "calibrate", CLASSIFIER, *map(str, flags)], env={}, check=True)
    assert output.stat().st_size < CLASSIFIER.stat().st_size / 2
    assert subprocess.run([sys.executable, "-m", "octet", "nothing"], check=False).returncode == 2
