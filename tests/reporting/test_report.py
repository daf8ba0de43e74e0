"""Reports, opened in headless Chromium."""

import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from command_line import refusal, run
from measured_programs import label, true_cpi
from playwright.sync_api import sync_playwright

import mica_phase

HOSTILE = "<img src=x onerror=\"document.title='owned'\"><b>$x_{$ & <a href='x'>%{y}"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@contextmanager
def opened(browser, path):
    """Fails on any message in the console, and on any request for another file."""
    page = browser.new_page(offline=True)
    problems = []

    def check_request(request):
        if not request.url.startswith((path.as_uri(), "blob:", "data:")):
            problems.append(request.url)

    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", check_request)
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-state=drawn]")
    yield page
    page.close()
    assert problems == []


def drawn(page):
    return {element.get_attribute("data-figure") for element in page.query_selector_all("[data-figure]:has(svg)")}


def test_a_full_report_has_every_part_and_explains_its_columns(browser, staged, tmp_path):
    profile = mica_phase.open_profile(shutil.copy(staged("mdmsm").path, tmp_path))
    label(profile, "bench", true_cpi(profile))
    output = tmp_path / "report.html"
    assert run("report", profile.path, "-o", output).returncode == 0
    with opened(browser, output) as page:
        assert drawn(page) >= {"timeline", "kiviat", "kiviat-phase-0", "reuse", "map", "dendrogram", "ranking"}
        legend = page.text_content("[data-figure=timeline] .legend")
        assert all(words in legend for words in ("phase 1", "measured on bench", "predicted for"))
        assert "divide_floats" in page.inner_text("body")
        assert not page.query_selector_all(
            "#run0 th:not([title]), #comparison th:not([title]), .values > div:not([title])"
        )
        assert len(page.query_selector_all(".values > div")) == len(profile.whole_run)
        page.select_option("select", "mix_float")
        page.wait_for_selector("#chosen0 .scatterlayer .trace")
        assert "floating-point" in page.inner_text("#chosen0 figcaption")
        page.hover("[data-figure=timeline]")
        with page.expect_download() as download:
            page.click("[data-figure=timeline] .modebar-btn")
        assert download.value.suggested_filename == "timeline.svg"
    assert "exists" in refusal("report", profile.path, "-o", output)
    assert "profile itself" in refusal("report", profile.path, "-o", profile.path, "--force")


def test_a_name_with_html_stays_text(browser, build, staged, tmp_path):
    program = shutil.copy(build("stages.c", "-static"), tmp_path / HOSTILE)
    profile = mica_phase.profile(
        [program, "50", "md", "</script><script>alert(1)</script>"], tmp_path / f"{HOSTILE}.h5", interval=100_000
    )
    output = tmp_path / "report.html"
    mica_phase.report([profile, staged("s")], output, figures=tmp_path / "figures")
    with opened(browser, output) as page:
        assert page.inner_text("#run0 h1") == HOSTILE
        assert HOSTILE in page.inner_text(".decision")
        assert page.title().startswith(HOSTILE)
        assert HOSTILE in page.text_content("[data-figure=dendrogram]")
        assert not page.query_selector_all("img, b, svg a")
    assert HOSTILE in "".join(ElementTree.parse(tmp_path / "figures" / "dendrogram.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("options", "expected", "reason"),
    [
        ({"interval": "full"}, {"timeline", "kiviat", "reuse", "map", "ranking"}, "single interval"),
        ({"analyses": "ilp"}, {"timeline", "ilp_32", "kiviat", "map"}, "no prediction"),
        ({"analyses": "stalls"}, {"timeline", "stall_jumps"}, "no comparison"),
        ({"definitions": "mica", "interval": "full"}, {"timeline", "reuse"}, "the suite cannot be compared"),
    ],
)
def test_a_meagre_profile_gets_what_it_can_support(browser, staged, tmp_path, options, expected, reason):
    output = tmp_path / "report.html"
    mica_phase.report(staged("ms", **options), output)
    with opened(browser, output) as page:
        assert drawn(page) >= expected
        assert all(
            words in page.text_content("#run0") + page.text_content("#comparison") for words in (reason, "multiply")
        )


def test_figures_save_as_pdf(staged, tmp_path):
    mica_phase.report(staged("ms"), tmp_path / "report.html", figures=tmp_path / "figures", figure_format="pdf")
    assert (tmp_path / "figures" / "timeline.pdf").read_bytes().startswith(b"%PDF")


def test_the_first_page_recommends_within_the_filters_and_shows_the_named_machines(browser, staged, tmp_path):
    path, output = staged("mdmsm").path, tmp_path / "report.html"
    prices = {"c7g.large": 0.01, "c7a.large": 0.1, "m7i.large": 1}
    named = ["C7G.large", "m8g.large", "amd-epyc-f25-m1"]
    mica_phase.report(path, output, machines=named, prices=prices, architecture="x86_64")
    with opened(browser, output) as page:
        first_page = page.query_selector("section")
        assert first_page.query_selector("h1").inner_text() == "Rent c7a.large"
        rows = [row.inner_text().split("\t") for row in first_page.query_selector_all("tr")]
        assert [row[1] for row in rows[1:]] == ["c7a.large", "m7i.large", *named]
        assert [row[rows[0].index("price an hour")] for row in rows[1:]] == ["0.1000", "1.0000", "0.0100", "", ""]
        assert all(row[rows[0].index("elapsed")] for row in rows)
        assert 1 <= len(first_page.query_selector_all("li")) <= 3
    with pytest.raises(mica_phase.MicaPhaseError, match="no machine has the vendor"):
        mica_phase.report(path, output, vendor="nobody", force=True)
