# ruff: noqa: F811
import awkward
from browser import page  # noqa: F401


def test_entities_are_marked_right_around_emoji_and_markup_stays_text(page, url):
    text, requested = "😀任职于𠮷彧😀任职于青禾科技和。\n<img src=x onerror=alert(1)> 👩‍👩‍👧和柳知远和。", []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(url)
    page.fill("#text", text)
    page.wait_for_selector("mark")
    marks = page.eval_on_selector_all("mark", "marks => marks.map(m => [m.textContent, m.dataset.label])")
    assert marks == [[entity["text"], entity["label"]] for entity in awkward.expected([text])[0]]
    assert marks[:2] == [["𠮷彧", "PER"], ["青禾科技", "ORG"]] and marks[-1] == ["柳知远", "PER"]
    assert page.text_content("#result") == text and page.locator("img").count() == 0
    assert page.locator("#rows tr").count() == len(marks) and not page.is_visible("#key")
    assert all(address.startswith(url) for address in requested)


def test_the_page_asks_for_the_key_and_shows_errors(page, guarded_url):
    page.goto(guarded_url)
    page.fill("#text", "和柳知远和。")
    page.wait_for_selector("#status:has-text('API key')")
    page.fill("#key", "s3cret")
    page.click("button")
    assert page.text_content("mark") == "柳知远"
    page.fill("#text", "和" * 1000)
    page.wait_for_selector("#status:has-text('over 1,000 bytes')")
    assert page.locator("mark").count() == 0
