"""Pages that stay as JSON must come out as they would if they were decoded and encoded again."""

import json
from random import Random

import pytest

from proxy.firecrawl.shapes.hits import Hits
from proxy.firecrawl.shapes.outline import with_json_texts, with_plain_texts
from proxy.firecrawl.shapes.page import Page
from proxy.firecrawl.shapes.shape import Results
from proxy.firecrawl.shapes.status import AnswerStatus, PagesStatus
from proxy.gateway import cache
from proxy.policy.rules.results.max_chars import MaxChars
from tests.support.strings import spelled_string

HITS, PAGE = Hits(), Page()
# Replies that are decoded whole, outlined when a layout needs that, and outlined as they are read.
WAYS = [(20, None), (5_000, None), (70_000, with_json_texts), (70_000, with_plain_texts)]


def page(random, length):
    markdown = random.choice([spelled_string(random, length)] * 5 + ['""', "null", "[7]"])
    others = f'"summary":{spelled_string(random, 50)},"html":{spelled_string(random, length)}'
    return f'{{"url":"https://a.test/","markdown": {markdown},\n{others},"metadata":{{"n":1.5}}}}'


def search(random, length):
    pages = [page(random, length), '{"url":"https://b.test/"}', page(random, length)]
    random.shuffle(pages)
    return f'{{"success":true,"data":{{"web":[{",".join(pages)}]}},"creditsUsed":3}}'.encode()


def cut(page, most):
    texts = [key for key in ("markdown", "summary", "html") if type(page.get(key)) is str]
    return page | {key: page[key][:most] for key in texts}


def results_of(reply, most):
    return Results(reply, most and MaxChars(most).rewrite)


def text_of(layout):
    return json.loads(b'"%b"' % b"".join(layout.text))


def margins(text):
    """Whole lines can differ, since a text keeps the upstream's own escapes."""
    return sorted(line[:8] for line in text.split("\n"))


def as_text(hit):
    heading = f"URL: {hit['url']}\nTitle: No title\nDescription: No description"
    markdown = hit.get("markdown")
    return f"{heading}\n\nContent:\n{markdown}" if markdown and type(markdown) is str else heading


@pytest.mark.parametrize(("length", "outliner"), WAYS)
@pytest.mark.parametrize("seed", range(6))
def test_a_search_in_every_form(seed, length, outliner):
    random = Random(seed)
    body, most = search(random, length), random.choice([None, random.randint(1, length + 2)])
    results, envelope = results_of(HITS.read_outlined(body, outliner), most), json.loads(body)
    if seed % 2:
        results.kept["web"] = [0, 2]
        del envelope["data"]["web"][1]
    hits = envelope["data"]["web"] = [cut(hit, most) for hit in envelope["data"]["web"]]

    assert json.loads(HITS.for_rest(results, "v2")) == envelope
    assert json.loads(HITS.for_rest(results, "v1")) == {"success": True, "data": hits}
    layout = HITS.for_tool(results, {}, "v2")
    assert json.loads(text_of(layout)) == json.loads(layout.body) == envelope
    text = "\n\n".join(map(as_text, hits))
    assert HITS.for_rest(results, "text").decode() == text
    assert text_of(HITS.for_tool(results, {}, "text")) == text
    sources = json.loads(HITS.for_rest(results, "sources"))["sources"]
    markdowns = [hit["markdown"] if type(hit.get("markdown")) is str else "" for hit in hits]
    assert [each["snippet"] for each in sources] == [each.lstrip()[:280] for each in markdowns]


@pytest.mark.parametrize(("length", "outliner"), WAYS)
@pytest.mark.parametrize("seed", range(6))
def test_a_scrape_in_every_form(seed, length, outliner):
    random = Random(seed)
    body = f'{{"success":true,"data":{page(random, length)}}}'.encode()
    most = random.choice([None, random.randint(1, length + 2)])
    results, data = (
        results_of(PAGE.read_outlined(body, outliner), most),
        cut(json.loads(body)["data"], most),
    )

    assert json.loads(PAGE.for_rest(results, "v2")) == {"success": True, "data": data}
    layout = PAGE.for_tool(results, {}, "v2")
    assert json.loads(text_of(layout)) == json.loads(layout.body) == data
    assert margins(text_of(layout)) == margins(json.dumps(data, indent=2))
    texts = filter(None, (data[key] for key in ("markdown", "html", "url", "summary")))
    text = "\n\n".join(each if type(each) is str else json.dumps(each, indent=2) for each in texts)
    assert PAGE.for_rest(results, "text").decode() == text
    assert text_of(PAGE.for_tool(results, {}, "text")) == text


@pytest.mark.parametrize(("length", "outliner"), WAYS)
@pytest.mark.parametrize(
    ("sent", "read"),
    [
        (str(2**70), 2**70),
        ("1e999", None),
        (r'"\ud800"', "\ufffd"),
        ("[" * 300 + "]" * 300, json.loads("[" * 300 + "]" * 300)),
    ],
    ids=["past 64 bits", "past any float", "a lone surrogate", "deep"],
)
def test_odd_values_beside_a_page_that_is_cut(sent, read, length, outliner):
    body = f'{{"success":true,"data":{{"markdown":"{"x" * length}","json":{sent}}}}}'.encode()
    results, data = (
        results_of(PAGE.read_outlined(body, outliner), 5),
        {"markdown": "xxxxx", "json": read},
    )
    assert json.loads(PAGE.for_rest(results, "v2"))["data"] == data
    assert json.loads(text_of(PAGE.for_tool(results, {}, "v2"))) == data


@pytest.mark.parametrize("seed", range(6))
def test_a_jobs_pages_in_every_form(seed):
    random, shape = Random(seed), PagesStatus()
    body = f'{{"status":"completed","data":[{page(random, 5_000)},{page(random, 0)}]}}'.encode()
    most, whole = random.choice([None, random.randint(1, 5_000)]), json.loads(body)
    whole["data"] = [cut(each, most) for each in whole["data"]]
    envelope = shape.envelope(results_of(shape.read(body), most), opens_hits=False)
    assert json.loads(shape.render_envelope(envelope, "v2")) == whole
    assert json.loads(shape.render_envelope(envelope, "v1")) == whole
    assert shape.render_envelope(envelope, "text").decode() == shape.as_text(whole)


def test_an_answer_keeps_the_order_of_its_keys_though_they_are_those_of_a_page():
    data = {"name": "a", "markdown": "b"}
    text = AnswerStatus().render_envelope({"status": "completed", "data": data}, "text")
    assert text.decode() == json.dumps(data, indent=2)


@pytest.mark.parametrize("outliner", [with_json_texts, with_plain_texts])
@pytest.mark.parametrize("key", [b"markdown", b"summary", b"\xff"])
@pytest.mark.parametrize("odd", [b"\xff", b"\xed\xa0\x80", b"\xe6\x9d"])
def test_bytes_that_are_not_utf8_are_replaced_in_an_outlined_reply_too(outliner, key, odd):
    body = b'{"success":true,"data":{"html":"%b","%b":"a%bb"}}' % (b"x" * 70_000, key, odd)
    text = PAGE.for_rest(Results(PAGE.read_outlined(body, outliner), None), "text").decode()
    assert f"a{odd.decode(errors='replace')}b" in text


def test_calls_that_share_a_reply_share_a_layout_only_under_the_same_rules():
    reply, rule = HITS.second_hand(HITS.read(search(Random(1), 70_000))), MaxChars(9)
    fewer = Results(reply, None)
    fewer.kept["web"] = [1]
    each = [Results(reply, None), Results(reply, rule.rewrite), results_of(reply, 8), fewer]
    ways = [(results, form) for results in each for form in ("v2", "text")]
    layouts = [HITS.for_tool(results, {}, form) for results, form in ways]
    bodies = [HITS.for_rest(results, form) for results, form in ways]
    for (results, form), layout, body in zip(ways, layouts, bodies, strict=True):
        again = Results(reply, results.rewrite)
        again.kept |= results.kept
        assert HITS.for_tool(again, {}, form) is layout
        assert HITS.for_rest(again, form) is body
        assert layout.text == HITS.lay_out(again, {}, form).text
        assert body == HITS.render(again, form)


def test_layouts_count_towards_the_cache_and_leave_with_their_reply():
    body = b'{"success":true,"data":{"web":[{"markdown":"%b"}]}}' % (b"x" * (4 << 20))
    kept, reply = cache.Cache(), HITS.second_hand(HITS.read(body))
    kept.keep(key := ("/mcp", None, None, b"{}"), cache.Shared(reply, 1, 0.0))
    alone = kept.size
    HITS.for_tool(Results(reply, None), {}, "v2")
    assert kept.size == pytest.approx(2 * alone, rel=0.01)
    for most in range(3 << 20, (3 << 20) + 20):
        HITS.for_rest(results_of(reply, most), "text")
    assert cache.MAX_LAID_OUT - (4 << 20) < kept.size <= cache.MAX_LAID_OUT
    kept.keep(key, cache.Shared(HITS.second_hand(HITS.read(body)), 1, 0.0))
    assert kept.size == alone
