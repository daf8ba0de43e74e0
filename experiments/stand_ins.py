"""Profiles open programs that stand in for Geekbench 6's workloads, which are proprietary.

    stand_ins.py OUTPUT_FOLDER [WORKLOAD...]

Each does the kind of work that Geekbench's makers describe, with other code and other inputs. It needs the Debian
packages in PACKAGES. Finished profiles are kept.
"""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from score_workloads import ANALYSES_OF_MODEL, apt_of_debian_13, build_marks, profile_into

from mica_phase.suite import Invocation
from mica_phase.suite.environment import ENVIRONMENT

PACKAGES = "astcenc clang draco enfuse gmic lz4 mate-backgrounds openssl zstd"
PYTHON_PACKAGES = "markdown onnx onnxruntime opencv-python-headless pillow pypdfium2"
PREFIX = "geekbench6."
_PROGRAMS = Path(__file__).with_name("stand_in_programs.py")
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class StandIn(NamedTuple):
    family: str
    script: str = ""  # for the shell; without one, it is the function of that name in stand_in_programs.py


STAND_INS = {
    "asset-compression": StandIn(
        "assets", "astcenc -cl small.png out.astc 6x6 -medium -j 1 && draco_encoder -i mesh.obj -o out.drc -cl 10"
    ),
    "background-blur": StandIn("neural-network"),
    "clang": StandIn("clang", "clang -O2 -c lua/src/lapi.c -o out.o"),
    "file-compression": StandIn(
        "zstd",
        "lz4 -qf sources.tar out.lz4 && lz4 -qdf out.lz4 out.tar && zstd -qf --single-thread --no-asyncio sources.tar"
        " -o out.zst && zstd -qdf --no-asyncio out.zst -o out.tar && openssl sha1 out.tar"
        " && openssl enc -aes-128-ctr -K 00 -iv 00 -in sources.tar -out out.aes",
    ),
    "hdr": StandIn("hdr", "enfuse -o out.tif --compression=none dark.tif middle.tif bright.tif"),
    "horizon-detection": StandIn("horizon"),
    "object-remover": StandIn("inpainting", "gmic small.png mask.png inpaint[0] [1],7,24 output[0] out.ppm"),
    "pdf-renderer": StandIn("pdf"),
    "photo-filter": StandIn("photo-filter"),
    "photo-library": StandIn("neural-network"),
    "structure-from-motion": StandIn("structure"),
    "text-processing": StandIn("text"),
}
# A third of them, drawn at random before any was looked at: two of the four on general work that have no relative
# among the other scores, and two of the five on images. No speed of one thread is fitted to theirs, or chosen by them.
SET_ASIDE = tuple(PREFIX + name for name in ("clang", "pdf-renderer", "photo-filter", "hdr"))


def invocation(name: str, folder: Path) -> Invocation:
    script = STAND_INS[name].script if name in STAND_INS else ""
    command = ["sh", "-c", script] if script else [sys.executable, str(_PROGRAMS), name]
    return Invocation(command, folder, ENVIRONMENT | _ONE_THREAD | {"PYTHONPATH": "site", "HOME": str(folder)}, None)


def prepare(folder: Path) -> None:
    if (folder / "prepared").exists():
        return
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", str(folder / "site")]
    subprocess.run([*pip, *PYTHON_PACKAGES.split()], check=True)
    subprocess.run([*apt_of_debian_13(folder / "apt"), "source", "--download-only", "lua5.4"], cwd=folder, check=True)
    (folder / "lua").mkdir(exist_ok=True)
    subprocess.run(["tar", "-xf", *folder.glob("lua5.4_*.orig.tar.gz"), "--strip=1"], cwd=folder / "lua", check=True)
    build_marks(folder)
    run = invocation("make-inputs", folder)
    subprocess.run(run.command, cwd=run.cwd, env=run.env, check=True)
    (folder / "prepared").touch()


def main() -> None:
    output = Path(sys.argv[1]).absolute()
    (work := output / "stand-ins").mkdir(parents=True, exist_ok=True)
    prepare(work)
    for name in sys.argv[2:] or STAND_INS:
        path = output / f"{PREFIX}{name}.h5"
        if not path.exists():
            stand_in = STAND_INS[name]
            profile_into(
                path, invocation(name, work), stand_in.family, analyses=ANALYSES_OF_MODEL, regions=not stand_in.script
            )


if __name__ == "__main__":
    main()
