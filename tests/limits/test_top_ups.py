"""More credits for one holder, until a date."""

from dataclasses import replace

import pytest

from proxy.limits.claim import claim_of, claim_on
from proxy.policy import limits
from proxy.policy.limits import TopUp
from tests.limits.test_jobs import Replica
from tests.support.operating import Metrics
from tests.support.spending import limit, policy, status

stores = pytest.mark.parametrize("store", ["sqlite", "redis"])


@stores
def test_a_top_up_is_in_force_at_once_wherever_the_figure_shows(serve, where):
    def text(expires):
        top_ups = f"{{red: {{credits: 10, expires: {expires}}}}}"
        usage = "/usage: {operation: credit_usage, auth: keys}, /v2/search:"
        budget = f"{{credits: 2/month, per: team, top_ups: {top_ups}}}"
        routes = policy(budget, where).replace("/v2/search:", usage).replace("limits: it, ", "")
        return routes + "everyone: {limits: it}\n"

    proxy = serve(text("2020-01-01"))
    assert [status(proxy), status(proxy)] == [200, 402]
    assert proxy.reload(text("2999-01-01"))
    assert proxy.search(key="bob").headers["X-Credits-Remaining"] == "8"
    assert "(12 credits/month per team) has 8 left" in proxy.search(key="ann", limit=50).text
    account = proxy.http.get("/usage", headers={"X-Api-Key": "ann"}).json()["data"]
    assert (account["remainingCredits"], account["planCredits"]) == (8, 12)
    remaining = Metrics(proxy)
    assert [remaining("budget_remaining", limit="it", team=t) for t in ("red", "blue")] == [8, 2]
    [row] = proxy.admin("/budgets?find=red").json()["rows"]
    assert (row["credits"], row["top_up"], row["percent"]) == (12, 10, 33)


@stores
@pytest.mark.parametrize(
    ("per", "name", "others"), [("caller", "keys/ann", 1), ("team", "red", 1), ("all", "all", 0)]
)
def test_it_adds_to_one_holders_figure_until_its_moment(counters, monkeypatch, per, name, others):
    budget = replace(limit("credits", 1, "day", per=per), top_ups={name: TopUp(5, 1000)})
    monkeypatch.setattr(limits, "time", lambda: 999.9)
    assert counters.admits(budget, credits=3, team="red")
    assert counters.read(budget, team="red")[0].left == 3
    monkeypatch.setattr(limits, "time", lambda: 1000)
    assert not counters.admits(budget, credits=1, team="red")
    monkeypatch.setattr(limits, "time", lambda: 0)
    assert counters.read(budget, caller="red")[0].figure.amount == (1 if others else 6)


def test_under_per_user_each_user_of_the_caller_gets_it(monkeypatch):
    monkeypatch.setattr(limits, "time", lambda: 0)
    budget = replace(limit("credits", 1, "day", per="user"), top_ups={"keys/ann": TopUp(5, 1000)})
    claims = [claim_on(budget, caller, None, "", "u") for caller in ("keys/ann", "keys/bob")]
    for each in (claims, [claim_of(budget, claim.holder) for claim in claims]):
        found = [(claim.name, claim.figure.amount) for claim in each]
        assert found == [("keys/ann/u", 6), ("keys/bob/u", 1)]


@stores
def test_a_running_job_sees_a_top_up_come_and_go(counters, monkeypatch):
    monkeypatch.setattr(limits, "time", lambda: 0)
    one, plain = Replica(counters), limit("credits", 100, "day")
    first, second = (replace(plain, top_ups={"keys/ann": TopUp(n, 1000)}) for n in (50, 200))
    job = one.open(first, credits=120)
    assert one.started(job, "id") and one.find("id").budgets == job.budgets
    assert one.reserve(job, 120).left == 30  # its budget is in no policy, so it keeps its own
    one.jobs.limits = {plain.name: second}
    assert one.reserve(job, 250).left == 50
    monkeypatch.setattr(limits, "time", lambda: 1000)
    assert one.reserve(job, 251).full is not None
