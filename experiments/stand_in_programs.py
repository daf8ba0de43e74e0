"""The stand-ins that are written in Python, and the inputs of all. stand_ins.py runs this in its folder.

Each function loads what it needs, and marks the work that is to be profiled.
"""

import ctypes
import io
import os
import re
import sqlite3
import sys
import sysconfig
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

PHOTOS = sorted(Path("/usr/share/backgrounds/mate/nature").glob("*.jpg"))
PHOTO = Path("/usr/share/backgrounds/mate/nature/Dune.jpg")
# Of MobileNet 1: the channels and the stride of each depthwise separable layer.
MOBILENET = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]


@contextmanager
def marked() -> Iterator[None]:
    marks = ctypes.CDLL(os.environ.get("MARKS", "./marks.so"))
    marks.start()
    yield
    marks.stop()


def make_inputs() -> None:
    from PIL import Image, ImageDraw, ImageEnhance

    photo = Image.open(PHOTO)
    photo.resize((4000, 3000), Image.Resampling.LANCZOS).save("large.ppm")
    photo.resize((640, 480), Image.Resampling.LANCZOS).save("small.png")
    for name, brightness in (("dark", 0.4), ("middle", 1), ("bright", 2.2)):
        ImageEnhance.Brightness(photo.resize((1024, 768))).enhance(brightness).save(f"{name}.tif")
    mask = Image.new("L", (640, 480))
    ImageDraw.Draw(mask).ellipse((280, 280, 380, 360), fill=255)
    mask.save("mask.png")
    with tarfile.open("sources.tar", "w") as archive:
        for path in sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))[:1500]:
            archive.add(path)
    make_mesh(np.asarray(photo.convert("L").resize((250, 250))))
    make_map(np.asarray(photo.convert("L").resize((160, 120))))


def make_mesh(heights: Any) -> None:
    size = len(heights)
    lines = [f"v {x} {y} {heights[y, x] / 8}" for y in range(size) for x in range(size)]
    for corner in (y * size + x + 1 for y in range(size - 1) for x in range(size - 1)):
        lines += [f"f {corner} {corner + 1} {corner + size}", f"f {corner + 1} {corner + size + 1} {corner + size}"]
    Path("mesh.obj").write_text("\n".join(lines) + "\n")


def make_map(heights: Any) -> None:
    """Draws a page with a shaded picture, filled areas, lines and labels."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(16, 12))
    axes = figure.subplots()
    axes.imshow(heights, cmap="gray")
    axes.contourf(heights, levels=12, cmap="terrain", alpha=0.6)
    axes.contour(heights, levels=30, colors="brown", linewidths=0.5).clabel(fontsize=6)
    figure.savefig("map.pdf")


def mobilenet(size: int, *, quantised: bool) -> Any:
    """Returns a session for a network of MobileNet's shape. Its weights are random, which does not change the work."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    layers = [(3, 32, 3, 2, 1)]  # channels in and out, kernel, stride, groups
    for channels, stride in MOBILENET:
        before = layers[-1][1]
        layers += [(before, before, 3, stride, before), (before, channels, 1, 1, 1)]
    random = np.random.default_rng(0)
    constants: dict[str, Any] = {"scale": np.float32(0.02), "zero": np.uint8(0), "signed_zero": np.int8(0)}
    nodes = []
    for number, (before, after, kernel, stride, groups) in enumerate(layers):
        source, target, weights = f"x{number}", f"x{number + 1}", f"w{number}"
        values = random.normal(0, (2 * groups / before) ** 0.5 / kernel, (after, before // groups, kernel, kernel))
        shape = {"strides": [stride] * 2, "pads": [kernel // 2] * 4, "group": groups}
        if quantised:
            constants[weights] = (50 * values).clip(-127, 127).astype(np.int8)
            inputs = [source, "scale", "zero", weights, "scale", "signed_zero", "scale", "zero"]
            nodes.append(helper.make_node("QLinearConv", inputs, [target], **shape))
        else:
            constants[weights] = values.astype(np.float32)
            nodes.append(helper.make_node("Conv", [source, weights], [f"c{number}"], **shape))
            nodes.append(helper.make_node("Relu", [f"c{number}"], [target]))
    element = TensorProto.UINT8 if quantised else TensorProto.FLOAT
    graph = helper.make_graph(
        nodes,
        "mobilenet",
        [helper.make_tensor_value_info("x0", element, [1, 3, size, size])],
        [helper.make_tensor_value_info(f"x{len(layers)}", element, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def opencv() -> Any:
    import cv2

    cv2.setNumThreads(0)
    return cv2


def background_blur() -> None:
    cv2, network = opencv(), mobilenet(513, quantised=False)
    frame = cv2.resize(cv2.imread(str(PHOTO)), (1920, 1080))
    with marked():
        for _ in range(2):
            small = cv2.resize(frame, (513, 513)).transpose(2, 0, 1)[None].astype(np.float32) / 255
            mask = cv2.resize(network.run(None, {"x0": small})[0][0, 0], (1920, 1080)) > 0
            cv2.copyTo(frame, mask.view(np.uint8), cv2.GaussianBlur(frame, (21, 21), 0))


def photo_library() -> None:
    from PIL import Image

    network, database = mobilenet(224, quantised=True), sqlite3.connect(":memory:")
    database.execute("create table photos (name, tag, thumbnail)")
    with marked():
        for path in PHOTOS[:5]:
            photo, thumbnail = Image.open(path).resize((224, 224), Image.Resampling.BILINEAR), io.BytesIO()
            photo.save(thumbnail, "jpeg")
            tag = network.run(None, {"x0": np.asarray(photo).transpose(2, 0, 1)[None]})[0].argmax()
            database.execute("insert into photos values (?, ?, ?)", (path.name, int(tag), thumbnail.getvalue()))


def horizon_detection() -> None:
    cv2 = opencv()
    photo = cv2.imread("large.ppm")
    with marked():
        edges = cv2.Canny(cv2.GaussianBlur(cv2.cvtColor(photo, cv2.COLOR_BGR2GRAY), (5, 5), 0), 30, 90)
        angle = cv2.HoughLines(edges, 1, np.pi / 180, 200).ravel()[1]
        cv2.warpAffine(photo, cv2.getRotationMatrix2D((2000, 1500), float(np.degrees(angle)) - 87, 1), (4000, 3000))


def structure_from_motion() -> None:
    cv2 = opencv()
    photo = cv2.resize(cv2.imread(str(PHOTO), cv2.IMREAD_GRAYSCALE), (800, 600))
    turns = [np.array([[1, 0.03 * step, 0], [0, 1, 0], [step * 6e-5, 0, 1]]) for step in range(3)]
    views = [cv2.warpPerspective(photo, turn, (800, 600)) for turn in turns]
    camera = np.array([[700, 0, 400], [0, 700, 300], [0, 0, 1.0]])
    with marked():
        (first_points, first_descriptors), *others = (cv2.SIFT_create().detectAndCompute(view, None) for view in views)
        for points, descriptors in others:
            matches = cv2.BFMatcher().match(first_descriptors, descriptors)
            here = np.array([first_points[match.queryIdx].pt for match in matches])
            there = np.array([points[match.trainIdx].pt for match in matches])
            cv2.recoverPose(cv2.findEssentialMat(here, there, camera)[0][:3], here, there, camera)


def photo_filter() -> None:
    from PIL import Image, ImageEnhance, ImageFilter, ImageOps

    photo = Image.open("large.ppm").resize((2400, 1800))
    with marked():
        filtered = ImageEnhance.Color(ImageOps.autocontrast(photo)).enhance(1.4)
        filtered = Image.blend(filtered, filtered.filter(ImageFilter.GaussianBlur(4)), 0.4)
        filtered.crop((200, 100, 2200, 1700)).resize((1080, 864), Image.Resampling.BICUBIC)


def pdf_renderer() -> None:
    import pypdfium2

    with marked():
        pypdfium2.PdfDocument("map.pdf")[0].render(scale=2)


def text_processing() -> None:
    import markdown

    pages = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))[:10]
    database = sqlite3.connect(":memory:")
    database.execute("create table pages (name, headings, html)")
    with marked():
        for page in pages:
            text = page.read_text()
            headings = "\n".join(re.findall(r"^#+ (.*)", text, re.MULTILINE))
            html = markdown.markdown(text, extensions=["tables", "fenced_code"])
            database.execute("insert into pages values (?, ?, ?)", (page.name, headings, html))


if __name__ == "__main__":
    globals()[sys.argv[1].replace("-", "_")]()
