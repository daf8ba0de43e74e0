"""Debian's arm64 packages and PyPI's arm64 wheels, unpacked for QEMU. It needs mmdebstrap."""

import os
import subprocess
import sys
from pathlib import Path

from mica_phase.system.installation import home_folder

# Packages' scripts do not run, so nothing chooses among these libraries' alternatives.
LIBRARY_PATH = ":".join(f"/usr/lib/aarch64-linux-gnu/{name}" for name in ("blas", "lapack"))
_WHEEL_PLATFORMS = [f"manylinux{version}_aarch64" for version in ("2014", "_2_27", "_2_28", "_2_31", "_2_34")]


def debian_mirror() -> str:
    ask = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
    return subprocess.run(ask, capture_output=True, text=True, check=True).stdout.split()[0]


def arm64_root(name: str, release: str, packages: str) -> Path:
    """Returns a sysroot with these packages and all that they need."""
    root = home_folder() / "arm64" / name
    if not root.exists():
        root.parent.mkdir(parents=True, exist_ok=True)
        unfinished = root.with_suffix(".unfinished")
        subprocess.run(["rm", "-rf", unfinished], check=True)
        options = ["--quiet", "--variant=extract", "--architectures=arm64", f"--include=base-files {packages}"]
        subprocess.run(["mmdebstrap", *options, release, unfinished, debian_mirror()], check=True)
        _describe_cpus(unfinished)
        # Without its packages' scripts, Python would compile its library at each start.
        subprocess.run(["python3.11", "-m", "compileall", "-q", unfinished / "usr/lib/python3.11"], check=True)
        unfinished.rename(root)
    return root


def _describe_cpus(root: Path) -> None:
    """QEMU 7 shows a program the host's /proc/cpuinfo, which crashes ONNX Runtime. This names a Neoverse N2."""
    facts = "CPU implementer : 0x41\nCPU architecture: 8\nCPU variant : 0x0\nCPU part : 0xd49\nCPU revision : 0\n"
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(f"processor : {cpu}\n{facts}\n" for cpu in range(os.cpu_count() or 1)))


def install_arm64_wheels(target: Path, packages: str) -> None:
    """They are for Debian 12's Python."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(target)]
    command += ["--only-binary=:all:", "--python-version=3.11", *(f"--platform={name}" for name in _WHEEL_PLATFORMS)]
    subprocess.run([*command, *packages.split()], check=True)
