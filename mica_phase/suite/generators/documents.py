"""Tables, pages, drawings and folders of text."""

import io
import tarfile
from collections.abc import Iterator

import numpy as np
from numpy.random import RandomState

from .lines import file_of_lines
from .text import markdown, prose

_LINES_PER_PAGE = 45
_FILES_PER_FOLDER = 25


def sales(random: RandomState, rows: int) -> bytes:
    """Returns a CSV table with a header. There are a tenth as many customers as rows."""
    columns = (
        random.randint(rows // 10, size=rows),
        random.choice(["north", "south", "east", "west"], rows),
        random.randint(1, 20, rows),
        random.lognormal(3, 1, rows).round(2),
    )
    records = zip(*(column.tolist() for column in columns), strict=True)
    return file_of_lines(["customer,region,quantity,price", *(",".join(map(str, record)) for record in records)])


def labelled_points(random: RandomState, count: int, axes: int) -> bytes:
    """Returns two classes of points, which no plane divides, in the LIBSVM format."""
    points = random.normal(size=(count, axes))
    labels = points[:, 0] * points[:, 1] + np.sin(points[:, 2]) + random.normal(0, 0.3, count) > 0
    return file_of_lines(
        " ".join([str(int(label)), *(f"{axis}:{value:.3f}" for axis, value in enumerate(point, 1))])
        for label, point in zip(labels.tolist(), points.tolist(), strict=True)
    )


def _page_contents(random: RandomState, pages: int, curves: int) -> Iterator[str]:
    sentences = prose(random, pages * _LINES_PER_PAGE).decode().splitlines()
    for first in range(0, len(sentences), _LINES_PER_PAGE):
        text = " ".join(f"({sentence[:90]}) '" for sentence in sentences[first : first + _LINES_PER_PAGE])
        corners = random.randint(600, size=(curves, 8)).tolist()
        drawing = " ".join("{} {} m {} {} {} {} {} {} c S".format(*curve) for curve in corners)
        yield f"{drawing} BT /F 11 Tf 16 TL 50 770 Td {text} ET"


def pdf(random: RandomState, pages: int, curves: int) -> bytes:
    """Returns pages of text, each with so many curves drawn across it."""
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Times-Roman >>"
    kids = " ".join(f"{3 + 2 * page} 0 R" for page in range(pages))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Count {pages} /Kids [{kids}] /MediaBox [0 0 612 792] "
        f"/Resources << /Font << /F {font} >> >> >>",
    ]
    for contents in _page_contents(random, pages, curves):
        objects.append(f"<< /Type /Page /Parent 2 0 R /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(contents)} >>\nstream\n{contents}\nendstream")
    body = "%PDF-1.4\n"
    index = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    return f"{body}{index}trailer << /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def drawing(random: RandomState, shapes: int) -> bytes:
    """Returns translucent shapes in the SVG format. Every hundredth is blurred."""
    lines = ['<svg xmlns="http://www.w3.org/2000/svg" width="800" height="800">']
    lines.append('<filter id="blur"><feGaussianBlur stdDeviation="4"/></filter>')
    for number in range(shapes):
        corners = random.randint(700, size=2) + random.randint(100, size=(4, 2))
        path = "M{} {} C{} {} {} {} {} {}Z".format(*corners.ravel().tolist())
        blur = 'filter="url(#blur)"' if number % 100 == 0 else ""
        lines.append(
            f'<path d="{path}" fill="#{random.randint(1 << 24):06x}" fill-opacity=".6" stroke="black" {blur}/>'
        )
    return file_of_lines([*lines, "</svg>"])


def folders_of_notes(random: RandomState, files: int, lines: int) -> bytes:
    """Returns a tar archive of Markdown files with so many lines each, in folders two deep."""
    text = markdown(random, files * lines).splitlines(keepends=True)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for number in range(files):
            content = b"".join(text[number * lines : (number + 1) * lines])
            folder = number // _FILES_PER_FOLDER
            member = tarfile.TarInfo(f"part{folder % 10}/chapter{folder}/note{number}.md")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()
