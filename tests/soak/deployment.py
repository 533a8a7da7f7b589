"""A company's proxy: users at work, while one caller floods it and all around it changes.

Redis fails over, the issuer rotates its key, and the block list and the shadow policy are replaced.
The users' upstream is the mock, over TLS, and it bills only what it serves. So the ledger must
equal its bill to the credit.

The work comes in rounds, with a rest after each, in which the proxy is checked for leaks. The first
round has every flood of calls, so that it fills the caches. Only the users have jobs, since a
flood's upstream does not outlast it.
"""

import asyncio
import itertools
import json
import random
from collections import Counter
from time import monotonic

import yaml

from tests.auth.support import PUBLIC
from tests.soak.client import PATIENCE
from tests.soak.flooding import MAX_MEMORY, MEMORY_CAP, expect_no_harm
from tests.soak.rests import Rests
from tests.soak.surroundings import LastingUpstream, RotatingIssuer, Store, server_tls
from tests.soak.users import Users
from tests.support import floods
from tests.support.programs import until
from tests.support.source import Source

USERS = 12
LISTED = 20_000  # domains
FLOODS_IN_A_ROUND = 5  # after the first
FLOODER, BYSTANDER = "keys/hog", "keys/ann"
PIPELINED = "/pipelined"  # What is still queued when its connection closes never becomes a call.

# Each of these sections is added to that of the floods' policy.
POLICY = """
auth: {{sso: {{mode: jwt, issuer: "{issuer}"}}}}
limits: {{budget: {{credits: 1000000/month}}, slots: {{concurrent: 4}}, running: {{jobs: 4}}}}
routes:
  /v2/search:
    <<: &route
      auth: sso
      upstream: usual
      limits: [budget, slots]
      results: {{deny_domains: {{file: blocklist.txt}}}}
    operation: search
    fields: {{query: {{max_length: {longest_query}}}}}
  /tools: {{<<: *route, tools: {{firecrawl_search: {{fields: [query]}}}}}}
  /v2/scrape: &page {{<<: *route, operation: scrape, page_content: true, fields: [url]}}
  /v2/map: {{<<: *page, operation: map}}
  /v2/crawl: {{<<: *page, operation: crawl, limits: [budget, running], fields: [url, limit]}}
"""
ROUTES = ("/v2/search", "/tools", "/v2/scrape", "/v2/map", "/v2/crawl")


class Deployment:
    def __init__(self, trial):
        self.trial, folder, cleanup = trial, trial.folder, trial.cleanup
        self.store = Store(folder, cleanup)
        self.issuer = RotatingIssuer([PUBLIC + route for route in ROUTES])
        self.firecrawl = LastingUpstream(server_tls(folder / "ca.pem"))
        self.large = cleanup.enter_context(Source())  # for the flooder
        for server in (self.issuer, self.firecrawl):
            cleanup.callback(server.stop)
        self.users = Users(trial, self.issuer, self.store)
        self.changes = Counter()
        self.sent = Counter()  # the calls of the flooder and of the bystander
        self.longest_wait = 0.0
        self.floods = 0
        self._floods = itertools.cycle(floods.OF_CALLS.items())
        self._is_over = False
        self._write_list(0)
        self.proxy = trial.serve(self._policy(100, shadow="next.yaml"), memory=MEMORY_CAP)
        self.rests = Rests(trial, self.store, USERS)

    async def run(self):
        end, count = monotonic() + self.trial.seconds, len(floods.OF_CALLS)
        while monotonic() < end:
            await self._round(count, end)
            self.firecrawl.hang_up()  # or the proxy would rightly keep its idle connections there
            await self.rests.take()
            count = FLOODS_IN_A_ROUND

    async def _round(self, count, end):
        self._is_over = False
        async with asyncio.TaskGroup() as group:
            for number in range(USERS):
                chance = random.Random(USERS * self.floods + number)
                group.create_task(self.users.work(f"user-{number}", chance, lambda: self._is_over))
            group.create_task(self._flood(count, end))
            group.create_task(self._repeat("failovers", 30, self._fail_over))
            group.create_task(self._repeat("keys", 10, self._rotate))
            group.create_task(self._repeat("lists", 3, self._replace_list))
            group.create_task(self._repeat("shadows", 4, self._replace_shadow))

    async def _flood(self, count, end):
        for name, make in itertools.islice(self._floods, count):
            await asyncio.to_thread(self._run_flood, name, make)
            self.floods += 1
            if monotonic() > end:
                break
        self._is_over = True

    def _run_flood(self, name, make):
        flood = make()
        outcome = floods.run(self.proxy, self.large, flood)
        if flood.path != PIPELINED:
            batch = len(flood.body) if type(flood.body) is list else 1
            self.sent[FLOODER] += flood.connections * batch
        self.sent[BYSTANDER] += outcome.bystander.total()
        self.longest_wait = max(self.longest_wait, outcome.longest_wait)
        expect_no_harm(self.trial, name, outcome)

    async def _repeat(self, name, seconds, change):
        """The first comes early, so that a short run has one of each."""
        due = monotonic() + min(seconds, 5)
        while not (self._is_over and self.changes[name]):
            await asyncio.sleep(0.1)
            if monotonic() > due:
                self.changes[name] += 1
                await change(self.changes[name])
                due = monotonic() + seconds

    async def _fail_over(self, _):
        await asyncio.to_thread(self.store.fail_over)

    async def _rotate(self, _):
        self.issuer.rotate()

    async def _replace_list(self, edition):
        await asyncio.to_thread(self._until_logged, "reloaded,", self._write_list, edition)
        user = await self.users.sign_in("operator")
        await self.users.scrape(user, f"edition-{edition}.example.org", 400)
        await self.users.scrape(user, f"edition-{edition - 1}.example.org")
        user.client.close()

    async def _replace_shadow(self, edition):
        text = self._policy(1 + edition % 3)  # It would refuse the users' queries.
        await asyncio.to_thread(self._until_logged, "is judging", self._replace, "next.yaml", text)

    def _until_logged(self, words, act, *arguments):
        before = self.proxy.log.count(words)
        act(*arguments)
        until(lambda: self.proxy.log.count(words) > before, PATIENCE)

    def _write_list(self, edition):
        others = "".join(f"0.0.0.0 site-{edition}-{n}.example.net\n" for n in range(LISTED))
        self._replace("blocklist.txt", f"edition-{edition}.example.org\n{others}")

    def _replace(self, name, text):
        (draft := self.trial.folder / f"{name}.new").write_text(text)
        draft.replace(self.trial.folder / name)

    def _policy(self, longest_query, **more):
        policy = yaml.safe_load(
            floods.POLICY.format(large=self.large.url, usual=self.firecrawl.url)
        )
        added = yaml.safe_load(POLICY.format(issuer=self.issuer.url, longest_query=longest_query))
        for section, entries in added.items():
            policy[section] |= entries
        policy["upstreams"]["usual"]["ca_file"] = "ca.pem"
        return json.dumps(policy | {"public_url": PUBLIC, "store": {"url": self.store.url}} | more)


async def deployment(trial):
    """Users, jobs and a flooding caller, through failovers, new keys, lists and shadows"""
    company, began = Deployment(trial), monotonic()
    await company.run()
    users, changes = company.users, company.changes
    trial.note(f"{monotonic() - began:.0f} s, {company.floods} floods")
    trial.note(f"new: {_counts(changes)}")
    trial.note(f"served: {_counts(users.served)}")
    trial.note(f"{len(users.answered)} calls; store away for: {_counts(users.store_refusals)}")
    trial.note(f"calls: {_counts(company.sent)}, who waited at most {company.longest_wait:.2f} s")
    is_served = users.store_refusals.total() < len(users.answered) / 2
    trial.expect(is_served, "most calls find the store", users.store_refusals)
    trial.note(trial.expect_memory(MAX_MEMORY))
    company.rests.report()
    ledger = await _check_ledger(trial, company)
    await trial.stop()
    _check_audit(trial, company, ledger)


def _counts(counter):
    return ", ".join(f"{count} {name}" for name, count in counter.items())


async def _check_ledger(trial, company):
    """Returns the credits of each caller."""
    ledger = Counter()

    def admin(path):
        return company.proxy.admin(path, headers={"Connection": "close"}).json()

    def totals():
        ledger.clear()
        for row in admin("/usage").get("usage", ()):
            ledger[row["caller"]] += row["credits"]
        return ledger.total() - ledger[FLOODER], company.firecrawl.mock.credits

    await trial.eventually("every call ends", lambda: admin("/traffic")["in_flight"], (0).__eq__)
    await trial.eventually("the ledger equals the bill", totals, lambda both: both[0] == both[1])
    trial.note("the ledger has {} credits, and the mock billed {}".format(*totals()))
    return ledger


def _check_audit(trial, company, ledger):
    unmatched, credits = dict(company.users.answered), Counter()
    others, ends, shadowed = Counter(), Counter(), 0
    with (trial.folder / "stdout").open("rb") as audit:
        for line in map(json.loads, audit):
            credits[line["caller"]] += line["credits"]
            shadowed += "shadow" in line
            if "ended" in line:
                ends[line["job"]] += 1
            elif call := unmatched.pop(line["request_id"], None):
                name, is_served = call
                agrees = (line["caller"], not line["code"]) == (f"sso/{name}", is_served)
                trial.expect(agrees, "an audit line agrees with the answer", (line, call))
            elif line["route"] != PIPELINED:
                others[line["caller"]] += 1
    is_exact = not unmatched and others == company.sent
    trial.expect(is_exact, "every call has exactly one audit line", (others, unmatched))
    trial.expect(ends == Counter(company.users.jobs), "every job ends in one audit line", ends)
    trial.expect(credits == ledger, "the ledger equals the audit lines", (credits, ledger))
    trial.expect(len(company.users.served) == 5, "every kind of call is served")
    trial.expect(shadowed, "the shadow judges")
    trial.note(f"{len(ends)} jobs ended; the shadow differed on {shadowed} calls")


TRIALS = [deployment]
