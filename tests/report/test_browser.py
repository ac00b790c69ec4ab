import shutil

import pytest
from report.pages import hostile_result

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)


@pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on the PATH")
def test_a_page_loads_offline_without_errors_and_fits_a_phone(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    result = hostile_result()
    url = result.report(tmp_path / "page.html").as_uri()
    complaints, requests = [], []
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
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
