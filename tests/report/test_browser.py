import shutil

import pytest
from report.pages import hostile_result, judged

import bayeslab as bl

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")

WORDS = [f"word{number}" for number in range(60)]
OUT_OF_VIEW = """[...document.querySelectorAll('td, img, dd, pre')].filter(element => {
    const text = document.createRange();
    text.selectNode(element);
    return text.getBoundingClientRect().right > innerWidth
        || element.scrollWidth > element.clientWidth + 1;
}).map(element => element.outerHTML.slice(0, 80))"""
BROKEN_NUMBERS = r"""() => {
    const nodes = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    for (let node; node = nodes.nextNode();) {
        for (const number of node.data.matchAll(/(?<!\w)\d[\d.]*(e[-+]\d+)?(?!\w)/g)) {
            const range = document.createRange();
            range.setStart(node, number.index);
            range.setEnd(node, number.index + number[0].length);
            if (range.getClientRects().length > 1) broken.push(number[0]);
        }
    }
    return broken;
}"""
LOOK = "element => ['color', 'backgroundColor', 'filter'].map(n => getComputedStyle(element)[n])"


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """The page of a model with a wide graph, long numbers, folded entries and many pins."""
    folder, long = tmp_path_factory.mktemp("crowded"), "the_mean_of_a_very_long_measurement"
    (folder / "spec.yaml").write_text(
        f"parameters:\n  p: Dirichlet(1)\n  {long}: Normal(123456789.123456, 1000)\n"
        "  tiny: Normal(0.00001234, 0.000001)\n"
        f"observed:\n  x: Categorical(p)\n  y_of_{long}: Normal({long}, 0.001)\n"
        "labels: {tiny: Tiny}\nexpect:\n"
        + "".join(f"  p[{word}]: {{mean: 0.5}}\n" for word in WORDS)
    )
    data = {"x": WORDS, f"y_of_{long}": [123456789.5] * len(WORDS)}
    return judged(bl.load(folder / "spec.yaml").fit(data)).report(folder / "page.html").as_uri()


def brightness(colour):
    return sum(map(int, colour.removeprefix("rgb(").removesuffix(")").split(","))) / 3 / 255


def test_a_page_loads_offline_without_errors_and_fits_a_phone(browser, tmp_path):
    result = hostile_result()
    url = result.report(tmp_path / "page.html").as_uri()
    complaints, requests = [], []
    page = browser.new_page(offline=True)
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    assert page.inner_text("h1") == result.posterior.title
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 5
    assert min(widths) > 300
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert (complaints, requests) == ([], [url])


def test_nothing_is_cut_or_out_of_view_at_any_width(browser, crowded):
    page = browser.new_page()
    page.goto(crowded)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in (320, 390, 520, 700, 900, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OUT_OF_VIEW) == []
        assert page.evaluate(BROKEN_NUMBERS) == []


def test_a_shrunken_figure_can_be_enlarged(browser, crowded):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto(crowded)
    switch, graph = page.get_by_text("Enlarge").first, page.locator("img").first
    assert not switch.is_visible()
    page.set_viewport_size({"width": 390, "height": 800})
    switch.click()
    assert graph.bounding_box()["width"] > 390
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_print_has_every_entry_and_the_model_but_no_run_of_pins(browser, crowded):
    page = browser.new_page(viewport={"width": 673, "height": 900})
    page.goto(crowded)
    assert page.inner_text("main").count("p[word59]") < 2
    page.emulate_media(media="print")
    printed = page.inner_text("main")
    assert all(printed.count(f"p[{word}]") >= 2 for word in WORDS)
    assert "p: Dirichlet(1)" in printed
    assert "expect:" not in printed
    assert page.evaluate(OUT_OF_VIEW) == []


@pytest.mark.parametrize(("media", "is_dark"), [("screen", True), ("print", False)])
def test_a_dark_page_has_dark_figures_and_prints_light(browser, crowded, media, is_dark):
    page = browser.new_page()
    page.emulate_media(media=media, color_scheme="dark")
    page.goto(crowded)
    ink, paper, _ = page.locator("main").evaluate(LOOK)
    assert (brightness(paper) < 0.2, brightness(ink) > 0.8) == (is_dark, is_dark)
    assert ("invert" in page.locator("img").first.evaluate(LOOK)[2]) == is_dark


@pytest.mark.parametrize("is_light", ["true", "false"])
def test_a_display_follows_the_notebook_and_leaves_it_alone(browser, is_light):
    page = browser.new_page(color_scheme="dark")
    own = "<h3>a</h3><p><a href=x>b</a><code>c</code><img><table class=numbers><tr><td>d</table>"
    looks = []
    for display in ("", hostile_result()._repr_html_()):
        page.set_content(f'<body data-jp-theme-light="{is_light}"><div id=own>{own}</div>{display}')
        looks.append(page.locator("#own").screenshot())
    assert looks[0] == looks[1]
    ink, paper, _ = page.locator(".bayeslab").evaluate(LOOK)
    assert (brightness(paper) - brightness(ink)) * (1 if is_light == "true" else -1) > 0.7


@pytest.mark.parametrize("name", ["ab_test", "penguins"])
def test_no_card_breaks_its_value_or_a_word_of_its_name(browser, models, name):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    result = judged(bl.load(models / f"{name}.yaml").fit())
    page.set_content(result._repr_html_())
    lines = page.locator("dd.value, dt").evaluate_all(
        """all => all.filter(e => e.matches('dd') || !e.innerText.includes(' ')).map(element => {
            const range = document.createRange();
            range.selectNodeContents(element);
            return range.getClientRects().length;
        })"""
    )
    assert set(lines) == {1}
