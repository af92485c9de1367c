"""The inspection page in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

import simpletext_bench as stb
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import build_rows

MARKUP = "</script><script>document.title = 'ran'</script><!-- <img src=x> $blocks \u2028 ألم 疼痛"
SOURCES = {f"s{index}": f"Trial {index} cut the rate (RR 0.{index}) of oedema." for index in range(60)}
REFERENCES = {item_id: f"Trial {item_id[1:]} cut the rate of swelling." for item_id in SOURCES}


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """Yield a narrow page, and then check that it raised no error and requested only local files of ours."""
    page, errors, urls = browser.new_page(viewport={"width": 400, "height": 800}, offline=True), [], []
    page.set_default_timeout(10_000)
    page.add_init_script("delete Uint8Array.fromBase64")  # as in browsers before late 2025
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: urls.append(request.url))
    yield page
    assert errors == []
    assert all("/page.html" in url for url in urls)
    page.close()


@pytest.fixture(scope="module")
def page_url(tmp_path_factory):
    collection = stb.load_collection(
        task="passage-simplification",
        sources=[{"snt_id": key, "source_snt": text, "topic": f"t{int(key[1:]) % 4}"} for key, text in SOURCES.items()],
        references=build_rows("snt_id simplified_snt", *REFERENCES.items()),
        keep="topic",
    )
    runs = {
        "ours": SOURCES | dict(list(REFERENCES.items())[:7]),
        "theirs": SOURCES | {"s59": REFERENCES["s59"], "s58": "Trial 58 cut the rate."},
        MARKUP: SOURCES | {"s3": MARKUP, "s9": "Here is the simplified text.", "s8": "Less."},
    }
    output = tmp_path_factory.mktemp("inspection") / "page.html"
    return stb.inspect_runs(
        {name: list(texts.values()) for name, texts in runs.items()}, collection, output=output
    ).as_uri()


def test_search_sort_and_filter_select_items(page, page_url):
    page.goto(page_url)
    status, item_ids = page.locator("#status b"), page.locator("article h3")
    expect(status).to_have_text("60 items")
    expect(page.locator("#outcomes a")).to_have_text(["A wins: 7", "Tie: 51", "B wins: 2"])
    page.keyboard.press("/")
    page.keyboard.type("TRIAL  58 ")
    expect(item_ids).to_have_text(["s58"])
    expect(page.locator(".source mark")).to_have_text(["Trial 58"])
    page.fill("[name=query]", "swelling.")
    page.select_option("[name=scope]", "b")
    expect(item_ids).to_have_text(["s59"])
    page.click("text=Clear filters")
    page.select_option("[name=sort]", "b-descending")
    expect(item_ids).to_have_text(["s59", "s58", *(f"s{index}" for index in range(18))])
    page.click("#pages >> text=Last")
    expect(item_ids.last).to_have_text("s57")
    page.click("#filters summary")
    page.select_option("[name=outcome]", "a")
    expect(status).to_have_text("7 of 60 items")
    page.get_by_label("topic").select_option(label="t1 (15)")
    expect(item_ids).to_have_text(["s1", "s5"])
    expect(page.locator("#status")).to_contain_text("A wins: 2, Tie: 0, B wins: 0")
    page.click("text=Clear filters")
    page.fill("[name=min]", "99")
    expect(status).to_have_text("7 of 60 items")
    page.select_option("[name=a]", "1")  # swaps the pair
    expect(item_ids).to_have_text(["s59"])
    page.fill("[name=min]", "")
    page.select_option("[name=flag]", "2:prompt text")
    expect(item_ids).to_have_text(["s9"])


def test_ngram_leads_to_its_items_and_back(page, page_url):
    page.goto(f"{page_url}#view=edits")
    page.locator("#ngrams-kept tr", has_text="oedema").locator("a").last.click()
    expect(page.locator("#status b")).to_have_text("58 of 60 items")
    expect(page.locator("#status")).to_be_focused()
    expect(page.locator(".source mark").first).to_have_text("oedema")
    page.go_back()
    page.select_option("[name=rank]", "b-a")
    expect(page.locator("#ngrams-deleted tbody th")).to_have_text(["of"])


def test_differences_are_by_token(page, page_url):
    page.goto(f"{page_url}#item=58")
    column = page.locator(".prediction").nth(1)
    expect(column.locator("del")).to_have_text(["(RR 0.58) of oedema"])
    expect(column.locator("ins")).to_have_count(0)
    expect(page.locator(".references ins")).to_have_text(["swelling"])


def test_replacement_at_start_is_separated_by_space(page, page_url):
    page.goto(f"{page_url}#item=8&whole=1")
    expect(page.locator(".prediction .lines").last).to_have_text("Trial 8 cut the rate (RR 0.8) of oedema Less.")


def test_markup_stays_text(page, page_url):
    page.goto(f"{page_url}#item=3&deletions=")
    expect(page.locator(".prediction .lines").last).to_have_text(MARKUP)
    assert page.title().startswith("Inspection of ours")
    assert page.locator("img, main script").count() == 0


@pytest.mark.parametrize("task", TASKS)
def test_every_view_fits_narrow_viewport(page, tmp_path, task):
    collection = stb.load_collection(task=task)
    runs = dict.fromkeys(["first", "second"], generate_sample_run(collection))
    page.goto(stb.inspect_runs(runs, collection, output=tmp_path / "page.html").as_uri())
    expect(page.locator("article").first.locator(".column")).to_have_count(4)
    for run_b in ("1", ""):
        page.select_option("[name=b]", run_b)
        for tab in page.locator("#tabs a").all():
            tab.dispatch_event("click")
            page.wait_for_selector(f"main[aria-busy=false] #view-{tab.text_content().lower()}")
            assert page.evaluate("document.documentElement.scrollWidth") <= 400
