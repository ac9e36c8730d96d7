"""The HTML report, in Chromium."""

import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from dq_location.model.audit import Comparison
from dq_location.model.dataset import DatasetKind
from dq_location.model.finding import DefectClass, Status
from dq_location.model.proof import Trial, Verdict
from dq_location.model.remedy import Fix
from dq_location.model.span import Span
from dq_location.model.values import replace
from dq_location.report.formats import Format, render
from tests.history import git
from tests.report.audits import audit_of, data_test, dataset, finding, full_audit, harmful_audit
from tests.shop import SCHEMA, SHOP, WORKFLOW, audit, dq_scan

MARKUP = '</script><!--<script><img src=x onerror="document.title=1"><b>&amp;'
TABS = ("Incidents", "Lineage", "Coverage", "Findings")
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}
SIZES = pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
# Only so that a busy machine fails no test.
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def window():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"], has_touch=True)
        browser.close()


@pytest.fixture
def show(window, tmp_path):
    """Opens an audit's page, and fails the test if the page reports an error or loads anything else."""
    page, complaints, requests = window.new_page(), [], set()
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
    page.on("request", lambda request: requests.add(request.url))
    file = tmp_path / "report.html"

    def open_page(audit, address="", size=LAPTOP):
        file.write_text(audit if isinstance(audit, str) else render(audit, Format.HTML), encoding="utf-8")
        page.set_viewport_size(size)
        page.goto(file.as_uri() + address)
        return page

    yield open_page
    page.close()
    assert (complaints, requests) == ([], {file.as_uri()})


def open_tab(page, name):
    tab = page.get_by_role("navigation").get_by_role("link", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-current", "page")


def test_markup_in_names_stays_text(show):
    page = show(replace(full_audit(MARKUP), name=MARKUP))
    for tab in TABS:
        open_tab(page, tab)
        expect(page.locator("section")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0
    assert page.title() == f"dq-scan: {MARKUP}"


def test_the_page_says_what_the_text_report_says(show):
    page, text = show(full_audit()), " ".join(render(full_audit(), Format.TEXT).split())
    said = page.locator(".gate, .answer p, .lead dd").all_inner_texts()
    assert len(said) == 6
    assert [it for it in said if it.strip() not in text] == []


def test_every_view_lives_in_the_address(show):
    page = show(full_audit())
    titles, heading = page.locator(".item .title"), page.locator(".detail h2")
    page.get_by_label("refuted").click()
    expect(titles).to_have_count(3)
    page.get_by_label("All owners").select_option("orders")
    expect(titles).to_have_count(2)
    page.get_by_role("searchbox").press_sequentially("a twin")
    expect(titles).to_have_text(["Title of DQ-2-3"])
    page.reload()
    expect(titles).to_have_text(["Title of DQ-2-3"])
    expect(page.get_by_role("searchbox")).to_have_value("a twin")
    page.go_back()
    expect(titles).to_have_count(2)
    titles.last.click()
    page.locator(".detail .links").get_by_role("link", name="orders").click()
    page.reload()
    expect(page.locator(".panel h2")).to_have_text("orders")
    page.go_back()
    expect(heading).to_have_text("Title of DQ-2-3")


@SIZES
def test_an_id_opens_its_finding_whatever_the_filters(show, size):
    page = show(full_audit(), "#DQ-2-3?class=DQ-7&q=nothing", size)
    expect(page.locator(".detail h2")).to_have_text("Title of DQ-2-3")
    expect(page.locator(".detail h2")).to_be_in_viewport()
    page.evaluate("location.hash = 'gone%'")
    expect(page.get_by_text("This report has no finding gone%.")).to_be_visible()


def test_every_copied_patch_applies_and_ends_its_finding(show, write_repo):
    weak = SHOP[SCHEMA].replace("- unique", "- unique: {config: {severity: warn}}")
    root = write_repo(SHOP | {SCHEMA: weak, WORKFLOW: SHOP[WORKFLOW].replace("build", "build || true")})
    (root / SCHEMA).write_bytes((root / SCHEMA).read_bytes().replace(b"\n", b"\r\n"))
    git(root, "init")
    page = show(dq_scan("audit", root, "--format", "html").stdout)
    patched = {it["id"]: it["patch"] for it in audit(root).new if it["patch"]}
    assert len(patched) >= 3
    assert any("\r\n" in patch for patch in patched.values())
    for name, patch in patched.items():
        page.locator(f".item[data-id='{name}']").click()
        expect(page.locator(".detail")).to_contain_text(f"{name} (")
        expect(page.locator(".effect")).to_have_text("With this patch, the same fault is caught.")
        page.get_by_role("button", name="Copy").click()
        expect(page.get_by_text("Copied.")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()").encode()
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        assert copied == download.value.path().read_bytes() == patch.encode()
        subprocess.run(["git", "apply"], input=copied, cwd=root, check=True, capture_output=True)
    assert not patched.keys() & {it["id"] for it in audit(root).new}
    open_tab(page, "Plan")
    expect(page.get_by_role("heading", name=re.compile(r"1\. (Add|Let) "))).to_be_visible()


def test_a_patch_says_when_the_finding_will_remain_and_is_not_offered_with_a_secret_masked(show):
    partial = finding("partial", fix=Fix("Add it.", diff="+a\n", whole=False))
    secret = finding("secret", fix=Fix("Add it.", diff=" password: hunter2hunter2\n+a\n"))
    page = show(audit_of([partial, secret]))
    expect(page.locator(".effect")).to_contain_text("the finding will remain")
    page.get_by_text("Title of secret").click()
    expect(page.locator(".patch")).to_contain_text("dq-scan fix --finding secret --write")
    expect(page.get_by_role("button", name="Copy")).to_have_count(0)
    assert "hunter2" not in page.content()


@SIZES
def test_a_finding_opens_with_its_harm_its_fix_and_the_path_to_a_dashboard(show, size):
    page = show(harmful_audit(), "#dq1-twice", size)
    for text in (
        "revenue.total (read by the exposure board) goes from 120 to 240",
        "Remove the line.",
        "fails the gate",
    ):
        expect(page.locator(".detail").get_by_text(text)).to_be_in_viewport(ratio=1)
    boxes = page.locator(".path .box")
    expect(boxes.locator("strong")).to_have_text(["payments", "stg_payments", "revenue", "board"])
    expect(boxes.first).to_contain_text("No test stops it")
    expect(page.locator(".rows td")).to_have_text(["before", "monday", "120", "after", "monday", "240"])
    assert all(0 <= (box := it.bounding_box())["x"] <= size["width"] - box["width"] for it in boxes.all())
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_incident_shows_the_test_that_stops_it(show):
    page = show(harmful_audit(), "#incidents")
    page.get_by_role("link", name="stops a job").click()
    expect(page.locator(".sentence")).to_contain_text("If payments loads no rows, a job stops.")
    expect(page.locator(".box.good")).to_contain_text("stg_paymentshas_rows (id) fails and stops the job")


def test_an_exposure_is_found_and_drawn_with_its_weakest_path(show):
    page = show(harmful_audit(), "#lineage?node=payments")
    page.get_by_role("searchbox").fill("boa")
    expect(page.locator(".results")).to_contain_text("1 found")
    page.locator(".results").get_by_role("link", name="board").click()
    expect(page.locator(".pane .consumer[aria-current]")).to_contain_text("board")
    expect(page.locator(".sentence")).to_contain_text("If payments loads twice")
    expect(page.locator(".path strong")).to_have_text(["payments", "stg_payments", "revenue", "board"])


def crowded_audit():
    """5,000 models with a cycle, and a mart that reads 300 of them."""
    models = [dataset(f"m{n}", parents=(f"m{n // 3}", f"m{n // 7}")) for n in range(1, 5000)]
    models += [
        dataset("m0", parents=("m4999",)),
        dataset("mart", parents=tuple(f"m{n}" for n in range(300, 600))),
    ]
    return audit_of([finding(f"f{n}", [(f"m{n}",)]) for n in range(5000)], models)


def test_a_crowded_graph_is_readable_and_takes_buttons_keys_and_a_pinch(show):
    page = show(crowded_audit(), "#lineage?node=mart", PHONE)
    chosen = page.locator(".pane .box[aria-current]")

    def width():
        return chosen.bounding_box()["width"]

    page.locator(".pane").scroll_into_view_if_needed()
    expect(chosen).to_be_in_viewport(ratio=1)
    expect(chosen).to_contain_text(re.compile(r"\d+ more neighbours"))
    natural = width()
    assert natural == pytest.approx(chosen.evaluate("box => box.offsetWidth"), abs=1)
    sizes = "parts => parts.map(part => parseFloat(getComputedStyle(part).fontSize))"
    assert min(page.locator(".pane .box *").evaluate_all(sizes)) >= 12
    assert chosen.evaluate("box => getComputedStyle(box).backgroundColor") != "rgba(0, 0, 0, 0)"

    page.get_by_label("Zoom in").click()
    assert width() > natural
    chosen.focus()
    page.keyboard.press("-")
    assert width() == pytest.approx(natural)
    touch, pane = page.context.new_cdp_session(page), page.locator(".pane").bounding_box()
    for kind, apart in (("touchStart", 30), ("touchMove", 50), ("touchMove", 60), ("touchEnd", 0)):
        fingers = [{"x": 190 + side * apart, "y": pane["y"] + 150} for side in (-1, 1) if apart]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    page.wait_for_function("() => document.querySelector('.pane .sheet').style.transform == 'scale(2)'")
    chosen.focus()
    page.keyboard.press("ArrowLeft")
    name = page.locator(".box:focus strong").inner_text()
    page.keyboard.press("Enter")
    expect(page.locator(".panel h2")).to_have_text(name)
    assert name != "mart"
    expect(chosen).to_be_focused()

    for tab in TABS:
        open_tab(page, tab)
        assert page.locator("*").count() < 2500


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_the_contrast_that_wcag_asks_for(show, scheme):
    page = show(harmful_audit())
    page.emulate_media(color_scheme=scheme)
    page.locator(".path .box").first.wait_for()
    worst = page.evaluate("""() => {
        const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
        const light = (colour) => colour.match(/\\d+/g).slice(0, 3)
            .reduce((sum, c, i) => sum + linear(c / 255) * [0.2126, 0.7152, 0.0722][i], 0.05);
        const behind = (node, colour = getComputedStyle(node).backgroundColor) =>
            colour.startsWith("rgba") ? behind(node.parentElement) : colour;
        return Math.min(...[...document.querySelectorAll("main *")].filter((it) => it.innerText).map((it) => {
            const ratio = light(getComputedStyle(it).color) / light(behind(it));
            return Math.max(ratio, 1 / ratio);
        }));
    }""")
    assert worst >= 4.5


def test_counts_equal_their_lists_and_search_finds_all_that_is_shown(show):
    wide = finding("wide", [("orders", f"column_{n}") for n in range(60)], also=(DefectClass.NEVER_RUNS,))
    others = [
        finding("idle", status=Status.REFUTED),
        finding("doubt", status=Status.FLAGGED, reason="a guess"),
    ]
    page = show(audit_of([wide, *others]))
    titles = page.locator(".item .title")
    for defect, count in (("DQ-3", 1), ("DQ-2", 2), ("DQ-1", 0)):
        tile = page.locator(".tile", has_text=defect)
        expect(tile.locator("strong")).to_have_text(str(count))
        tile.click()
        expect(titles).to_have_count(count)
    open_tab(page, "Findings")
    for words, name in (("orders.column_59", "wide"), ("a GUESS", "doubt"), ("fails the gate", "wide")):
        page.get_by_role("searchbox").fill(words)
        expect(titles).to_have_text([f"Title of {name}"])


def test_a_model_tells_its_tests_and_its_namesake_apart_and_shows_the_row_that_gets_past(show):
    [survivor] = full_audit().findings[0].proofs
    tests = [data_test("orders"), replace(data_test("orders", span=Span("models/more.yml", 3)), id="again")]
    namesake = replace(dataset("b.orders", parents=("orders",)), name="orders")
    audit = audit_of(datasets=[dataset("orders"), namesake], tests=tests)
    audit.evidence.trials["again"] = Trial(Verdict.INERT, (survivor,))
    page = show(audit, "#lineage?node=orders")
    expect(page.locator(".test code")).to_have_text(["models/more.yml:3", "models/schema.yml:7"])
    expect(page.locator(".test").first).to_contain_text(re.compile("cannot fail.*it only warns"))
    expect(page.locator(".test td")).to_have_text(["1", "orders"])
    expect(page.locator(".box strong")).to_have_text(
        ["orders models/orders.sql:1", "orders models/b.orders.sql:1"]
    )


@pytest.mark.parametrize("static", [True, False], ids=["static", "base"])
def test_what_was_not_measured_says_so(show, static):
    audit = full_audit()
    idle = {"app.idle": dataset("app.idle", kind=DatasetKind.SOURCE)}
    repository = replace(audit.evidence.repository, datasets=audit.evidence.repository.datasets | idle)
    audit = replace(
        audit,
        evidence=replace(audit.evidence, static=static, repository=repository),
        comparison=None if static else Comparison("main", {}, scope=1),
    )
    page = show(audit, "#lineage?node=customers")
    expect(page.locator(".protection")).to_have_text("Protection: not measured")
    expect(page.locator(".answer").last).to_contain_text("Not measured")
    for tab in TABS:
        open_tab(page, tab)
        assert "%" not in page.locator("main").inner_text()
    assert "app.idle" not in page.content()
