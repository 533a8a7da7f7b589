"""The console's answers to an operator's first questions, in a real browser."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.admin.pages import BROKEN_WORDS, CONTRASTS, RING, try_request
from tests.admin.stores import fill_sqlite, start_job
from tests.support.operating import HEAD, Load, policy
from tests.support.processes import environment, firescreen
from tests.support.programs import free_port, need, until
from tests.support.spending import AUTH, failure
from tests.support.upstream import hits

COMPANY = (
    HEAD
    + AUTH
    + """
store: {path: spend.db}
limits:
  it: {credits: 100/day, overrides: {keys/bob: 4}}
  shared: {credits: 1000/month, per: team, overrides: {red: 2000}}
routes:
  /v2/search: {<<: *route, limits: [it, shared], cache: 1s}
  /pages:
    <<: *route
    only_teams: red
    page_content: true
    fields: {query: allow, scrapeOptions: {fields: {formats: {values: [markdown]}}}}
  /blue: {<<: *route, only_teams: blue, limits: shared}
"""
)


def spend(proxy, upstream, **credits):
    for key, each in credits.items():
        upstream.answer(hits("https://a.test/", creditsUsed=each))
        assert proxy.search(key=key, query=key).status_code == 200


def test_spenders_are_ranked_as_usage_ranks_them_and_any_holders_budget_shows(
    serve, upstream, page
):
    proxy = serve(COMPANY)
    spend(proxy, upstream, ann=58, bob=4, cat=29, dan=7)
    page.goto(proxy.admin_url)
    expect(page.locator("#spenders-total")).to_contain_text("98 credits by 4 callers")
    for by, period in (("caller", "day"), ("team", "month")):
        page.get_by_label("Rank by").select_option(by)
        page.get_by_label("Period of spend").select_option(period)
        rows = firescreen("usage", proxy.path, "--by", by, "--csv").stdout.splitlines()[1:]
        names, credits = zip(*(row.split(",") for row in rows), strict=True)
        expect(page.locator("#spenders b")).to_have_text([*credits])
        expect(page.locator("#spenders .name")).to_contain_text([n or "no team" for n in names])
    assert (names, credits) == (("red", "blue", ""), ("62", "29", "7"))
    expect(page.locator("#budgets li")).to_have_text(
        [
            "keys/bob100%it4 of 4 a day",
            "keys/ann58%it58 of 100 a day",
            "keys/cat29%it29 of 100 a day",
            "keys/dan7%it7 of 100 a day",
            "red3%shared62 of 2,000 a month",
            "blue2%shared29 of 1,000 a month",
            "keys/dan0%shared7 of 1,000 a month",
        ]
    )
    expect(page.locator("#budgets-total")).to_have_text("1 budget at 80% or more")


def test_ten_thousand_callers_are_a_hundred_rows_and_a_filter(serve, page, tmp_path):
    fill_sqlite(path := tmp_path / "crowd.db", 10_000, 1)
    page.goto(serve(COMPANY.replace("spend.db", str(path))).admin_url)
    expect(page.locator("#spenders li").first).to_have_text("sso/caller-9999 team-4910,000")
    expect(page.locator("#spenders-note")).to_contain_text("9,900 more")
    expect(page.locator("#budgets-total")).to_have_text("9,921 budgets at 80% or more")
    assert page.locator("li").count() == 200
    for name in ("spenders", "budgets"):
        page.get_by_label(f"Filter {name}").fill("CALLER-1234")
        expect(page.locator(f"#{name} li")).to_have_text([re.compile("sso/caller-1234.*1,235")])


@pytest.mark.parametrize(
    "route",
    [
        "/v2/search: *route",
        "/it's: {operation: papers, auth: none, fields: [query]}",
        "/mcp: {auth: keys, tools: {firecrawl_search: {fields: [query]}}}",
    ],
)
def test_with_no_traffic_it_offers_a_call_that_works_and_then_draws_it(
    serve, upstream, page, route
):
    proxy = serve(f"{HEAD}{AUTH}routes:\n  {route}\n")
    page.goto(proxy.admin_url)
    command = page.locator("#traffic-note pre").inner_text()
    assert need("curl") and f"{proxy.url}/" in command
    subprocess.run(command, shell=True, env=environment(KEY="dan"), timeout=30, check=True)
    assert [line["status"] for line in proxy.audit()] == [200] and len(upstream.seen) == 1
    page.reload()  # so the call is from before the page opened
    expect(page.locator("#traffic-legend")).to_have_text("Served1Refused0")
    expect(page.locator("#latency circle")).to_have_count(4)
    expect(page.locator("#latency-legend b")).to_have_text([re.compile(r"^[\d.]+ .?s$")] * 4)
    expect(page.locator("#traffic-note")).to_be_hidden()


def test_a_restart_leaves_a_gap_in_the_chart(serve, page):
    proxy = serve(policy())
    page.goto(proxy.admin_url)
    page.get_by_label("Time shown").select_option("1 minute")
    lines = page.locator("#traffic .stroke.good")
    with Load(proxy, callers=1):
        expect(lines).to_have_attribute("d", re.compile("L"))
    proxy.kill()
    expect(page.locator("#totals")).to_contain_text("No answer")
    page.wait_for_timeout(1000)
    proxy = serve(policy(), "--admin", proxy.admin_url.removeprefix("http://"))
    with Load(proxy, callers=2, pause=0.001):
        expect(lines).to_have_count(2)
    before, after = lines.evaluate_all(
        "(all) => all.map((line) => line.getBBox())"
        ".map((box) => [box.x, box.x + box.width, box.y + box.height])"
    )
    axis = float(page.locator("#traffic line").first.get_attribute("y1"))
    assert before[1] < after[0] and max(before[2], after[2]) <= axis


def test_repeated_refusals_are_one_row_and_hide_nobody(serve, browser):
    proxy = serve(COMPANY)
    lone = proxy.search(key="cat", tbs="x").headers["X-Request-Id"]
    ids = [proxy.search(key="ann", limit=-n).headers["X-Request-Id"] for n in range(60)]
    with browser.new_context(timezone_id="Asia/Kolkata") as context:
        (page := context.new_page()).goto(proxy.admin_url)
        rows, zoned = page.locator("#refusals tr"), r"\d\d:\d\d:\d\d (GMT\+5:30|IST)"
        expect(rows).to_have_text(
            [
                re.compile(f"{zoned}since .*keys/ann red.*fields.limit{ids[-1]}60$"),
                re.compile(f"{zoned}keys/cat blue.*tbs is not allowed.*{lone}1$"),
            ]
        )
        page.get_by_label("Filter refusals").fill(ids[-3])
        expect(rows).to_have_text([re.compile(ids[-3])])
        page.get_by_label("Filter refusals").fill(ids[0])
        expect(page.locator("#refusals-note")).to_contain_text("The audit lines")


def test_a_morning_hour_has_two_digits(serve, browser):
    proxy = serve(COMPANY)
    with browser.new_context(timezone_id="UTC") as context:
        (page := context.new_page()).goto(proxy.admin_url)
        spelt = page.evaluate(
            """async () => {
              const beside = document.querySelector("script[src]").src;
              const { clock } = await import(new URL("format.js", beside));
              return clock("2001-02-03T04:05:06Z");
            }"""
        )
    assert spelt == "3 Feb, 04:05:06 UTC"


def test_a_services_users_show_in_budgets_and_refusals_as_text(serve, page):
    service = COMPANY.replace("secret: eve", "secret: eve, users: true")
    proxy = serve(service.replace("100/day,", "2/day, per: user,"))
    user = {"X-Firescreen-User": "<b>zoe"}
    replies = [proxy.search(key="eve", headers=user, query=query) for query in "ab"]
    assert [reply.status_code for reply in replies] == [200, 402]
    page.goto(proxy.admin_url)
    expect(page.locator("#budgets li").first).to_have_text("keys/eve/%3Cb%3Ezoe100%it2 of 2 a day")
    expect(page.locator("#refusals")).to_contain_text("last for <b>zoe")


def test_running_jobs_show_their_owner_progress_and_spend(serve, page):
    proxy = serve(COMPANY)
    page.goto(proxy.admin_url)
    expect(page.locator("#jobs-note")).to_have_text("No job is running.")
    owner = {"caller": "keys/ann", "team": "red", "user": "u-7"}
    start_job(proxy.folder / "spend.db", "job-1", 40, ("scraping", 9, 40, 12), **owner)
    expect(page.locator("#jobs td")).to_have_text(
        [
            "keys/ann redfor u-7",
            re.compile(r"crawl started \d+ s agojob-1"),
            "9 of 40, scraping",
            "12 spent40 reserved",
        ]
    )
    page.get_by_label("Filter jobs").fill("blue")
    expect(page.locator("#jobs-note")).to_have_text("No running job matches.")


def test_routes_are_found_by_a_team_that_can_call_them_and_by_what_they_show(serve, page):
    page.goto(serve(COMPANY).admin_url)
    for words, paths in {
        "red": ["/v2/search", "/pages"],  # /blue only mentions it, in an override
        "Blue": ["/v2/search", "/blue"],
        "fetches pages": ["/pages"],
        "no limits": ["/pages"],
        "red cache": ["/v2/search"],
        "true": [],
    }.items():
        page.get_by_label("Filter routes").fill(words)
        expect(page.locator("#routes code")).to_have_text(paths)


def test_a_verdict_follows_the_team_the_arguments_and_the_policy(serve, page):
    proxy = serve(COMPANY)
    page.goto(proxy.admin_url)
    page.get_by_label("Route", exact=True).fill("/blue")
    page.locator("#trial-team").select_option("blue")
    verdict = try_request(page, '{"query": "q"}')
    verdict.to_contain_text(re.compile("Allowed.*team blue. Not checked: the credential", re.S))
    page.locator("#trial-team").select_option("red")
    verdict.to_contain_text("403 FORBIDDEN")
    assert proxy.reload(COMPANY.replace("only_teams: blue", "only_teams: red"))
    verdict.to_contain_text("Allowed")
    page.get_by_label("Arguments").fill('{"query": "q", "tbs": "x"}')
    verdict.to_contain_text("FIELD_NOT_ALLOWED")
    proxy.kill()
    try_request(page, "{}").to_have_text("The proxy is unreachable.")


def test_what_is_wrong_stays_in_view(serve, upstream, page):
    proxy = serve(COMPANY)
    page.set_viewport_size({"width": 375, "height": 600})
    page.goto(proxy.admin_url)
    expect(page.locator("#totals")).to_contain_text("Healthy")
    page.get_by_label("Filter routes").scroll_into_view_if_needed()
    assert not proxy.reload(COMPANY + "limts: 1\n")
    expect(page.locator("#reload")).to_be_in_viewport(ratio=1)
    expect(page.locator("#totals")).to_contain_text("Degradeda reload was refused")
    for _ in range(5):
        upstream.answer(failure(402))
        proxy.search(key="ann")
    expect(page.locator("#failing")).to_be_in_viewport(ratio=1)
    expect(page.locator("#totals")).to_contain_text("0 of 1failing: firecrawl")
    proxy.kill()
    expect(page.locator("#unreachable")).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY") > 600


def test_a_store_that_is_down_is_named_and_its_panels_do_not_claim_to_be_empty(serve, page):
    away = f'{{url: "redis://127.0.0.1:{free_port()}"}}'
    page.goto(serve(COMPANY.replace("{path: spend.db}", away)).admin_url)
    expect(page.locator("#store")).to_contain_text("The store does not answer")
    for panel in ("spenders", "budgets", "jobs"):
        expect(page.locator(f"#{panel}-note")).to_contain_text("This cannot be read now.")


def test_it_can_be_read_at_any_width_in_either_scheme_and_used_by_keyboard(serve, upstream, page):
    proxy = serve(COMPANY)
    spend(proxy, upstream, ann=85, bob=4, cat=2)
    assert [proxy.search(key=key, query="x").status_code for key in ("bob", "?")] == [402, 401]
    start_job(proxy.folder / "spend.db", "job-1", 40, ("scraping", 9, 40, 9), caller="keys/ann")
    assert not proxy.reload(COMPANY + "limts: 1\n")
    page.goto(proxy.admin_url)
    try_request(page, '{"query": "q", "limit": "3"}').to_contain_text("forwarded")
    until(lambda: all(page.locator(f"#{id} > *").count() for id in ("jobs", "budgets", "latency")))
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        contrasts = page.evaluate(CONTRASTS)
        assert len(contrasts) > 100 and [each for each in contrasts if each[1] < 4.5] == []
    for width in (1440, 1100, 820, 640, 320):
        page.set_viewport_size({"width": width, "height": 700})
        assert (width, page.evaluate(BROKEN_WORDS)) == (width, [])
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    labels = "(cells) => cells.map((cell) => getComputedStyle(cell, '::before').content)"
    shown = page.locator("#jobs td").evaluate_all(labels)
    assert shown == ['"Owner"', '"Job"', '"Progress"', '"Credits"']

    page.locator("#reload summary").focus()
    rings = {}
    for _ in range(30):
        page.keyboard.press("Tab")
        if (ring := page.evaluate(RING)) is None:
            break
        rings[ring[0]] = ring[1]
    assert rings.keys() >= {"Time shown", "Spenders", "Refusals", "Team", "Explain", "Routes"}
    assert [name for name, is_visible in rings.items() if not is_visible] == []
