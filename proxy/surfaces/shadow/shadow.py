"""Comparing a shadow's verdict with the live one.

It runs once the reply is settled, and writes only to the audit line and its tally. That is why it
cannot change a reply, a request or the ledger. For a large call, it runs in a turn of its own.
"""

import logging
from functools import cache
from typing import final

from msgspec import UNSET

from proxy.errors import Refusal
from proxy.firecrawl.fields import Changes, Values
from proxy.firecrawl.shapes.shape import Results
from proxy.gateway.call import Call
from proxy.gateway.room import HUGE_BODY, LARGE_BODY
from proxy.policy.auth import KeyAuth
from proxy.policy.rules.results.rules import ResultRules
from proxy.surfaces.shadow import differences
from proxy.surfaces.shadow.concealing import conceal
from proxy.surfaces.shadow.trial import Judge, Trial
from proxy.telemetry.entry import Entry
from proxy.telemetry.shadow_tally import ShadowTally
from proxy.telemetry.verdict import ShadowVerdict
from proxy.wire.messages import Request

log = logging.getLogger(__name__)


def needs_turn(request: Request, entry: Entry, call: Call | None) -> bool:
    """Whether comparing this call is long work."""
    is_large = request.hold is not None or len(request.body) > LARGE_BODY
    return is_large and not _stays_unread(request, entry, call)


def _stays_unread(request: Request, entry: Entry, call: Call | None) -> bool:
    """What the live policy refused in order not to parse it, a shadow does not parse either."""
    if call is None:
        return len(request.body) > HUGE_BODY
    return call.judged is None and entry.status in (429, 503) and len(request.body) > LARGE_BODY


@final
class Shadow:
    __slots__ = ("_candidate", "_has_failed", "_live", "_sift_alike", "_tally")

    def __init__(self, live: Judge, candidate: Judge, tally: ShadowTally) -> None:
        self._live = live
        self._candidate = candidate
        self._tally = tally
        self._has_failed = False
        self._sift_alike = cache(ResultRules.is_same_as)  # Most changes leave most rules alone.

    def compare(self, request: Request, entry: Entry, call: Call | None) -> None:
        if _stays_unread(request, entry, call):
            return
        try:
            trial = self._try(request, entry, call)
            if call is not None and (screens := self._candidate.screens) is not None:
                conceal(call, trial, screens)
        except Exception:  # Whatever goes wrong here, the caller must still get its reply.
            # The shadow's screens may not have checked these, so they are not audited.
            entry.query, entry.outbound, entry.error, entry.method = UNSET, None, None, None
            if not self._has_failed:
                log.exception("the shadow failed on request %s", entry.request_id)
            self._has_failed = True

    def _try(self, request: Request, entry: Entry, call: Call | None) -> Trial:
        judged = None if call is None else call.judged
        if judged is None and entry.status > 404:
            # The call was turned away unread, as when the proxy is full, so it is not judged.
            return Trial()
        trial = self._candidate.trial_of(request, call)
        self._tally.judged += 1
        if call is not None and judged is not None:
            self._compare_admitted(call, judged, trial)
        elif entry.code is not None:
            self._compare_refused(request, entry, call, trial)
        elif call is not None:
            self._compare_unjudged(call, trial)
        return trial

    def _compare_refused(
        self, request: Request, entry: Entry, call: Call | None, trial: Trial
    ) -> None:
        refusal = trial.refusal
        if refusal is None and trial.caller is None:
            return
        if refusal is not None and (refusal.code, refusal.rule) == (entry.code, entry.rule):
            return
        live = self._live.trial_of(request, call).refusal
        if live is None or live.code != entry.code:
            return  # It ended for a reason that a shadow does not judge, such as its origin.
        if refusal is None:
            self._note(entry, trial, "admitted", live.rule).admitted = True
        elif (refusal.code, refusal.rule) != (live.code, live.rule):
            self._refuses(entry, trial, refusal, "still_refused")

    def _compare_unjudged(self, call: Call, trial: Trial) -> None:
        """For a call that was served with no arguments to judge: a poll, or a `tools/list`."""
        if trial.refusal is None:
            self._compare_job_pages(call, trial)
        elif self._live.trial_of(call.request, call).refusal is None:
            self._refuses(call.entry, trial, trial.refusal, "refused")

    def _compare_job_pages(self, call: Call, trial: Trial) -> None:
        """Only removals count: the rules of the route that started the job may remove more."""
        if (live := call.results) is None or trial.endpoint is None:
            return
        results = trial.rules.results.apply(live.reply, {})
        if removed := differences.removed_from(results) - differences.removed_from(live):
            rule = differences.rule_against(min(removed), results, trial.rules)
            if rule != "results.max":  # What that holds back comes with the next page.
                self._note(call.entry, trial, "removed", rule).removed = len(removed)

    def _compare_admitted(self, call: Call, judged: Values, trial: Trial) -> None:
        entry, values, endpoint = call.entry, trial.values, trial.endpoint
        if trial.refusal is not None:
            self._refuses(entry, trial, trial.refusal, "refused")
            return
        if values is None or endpoint is None:
            return
        if endpoint.operation is not call.operation:
            self._changes(entry, trial, "operation", {"operation": "set"})
            return
        if values != judged:
            found = differences.field_changes(judged, values, trial.rules.fields, trial.changes)
            if found:
                self._changes(entry, trial, f"fields.{next(iter(found))}", found)
        if call.operation.job is not None:
            self._compare_job_pages(call, trial)
        elif call.results and not self._sift_alike(call.rules.results, trial.rules.results):
            self._compare_results(call, call.results, trial)

    def _compare_results(self, call: Call, live: Results, trial: Trial) -> None:
        reply, passes = live.reply, live.reply.passes
        # The reply answers the live request, so only the result rules are the shadow's.
        results = trial.rules.results.apply(reply, call.endpoint.asked(call.values))
        reply.passes = passes  # A cached reply remembers one set of rules, which must be live.
        if results.kept != live.kept:
            self._compare_hits(call, live, results, trial)
            if call.operation.shape.is_all_or_nothing:
                return
        if (
            (results.rewrite or live.rewrite)
            and not differences.cut_alike(call.rules, trial.rules)
            and (how := differences.text_change(live, results, call.operation.shape))
        ):
            self._changes(call.entry, trial, "results.max_chars", {"max_chars": how})

    def _compare_hits(self, call: Call, live: Results, results: Results, trial: Trial) -> None:
        entry = call.entry
        before, after = differences.removed_from(live), differences.removed_from(results)
        if call.operation.shape.is_all_or_nothing:
            [[page]] = live.reply.groups.values()
            if after:
                self._refuses(entry, trial, trial.rules.urls.withholding(page.url), "refused")
            else:
                self._note(entry, trial, "admitted", entry.rule or "").admitted = True
            return
        if removed := after - before:
            rule = differences.rule_against(min(removed), results, trial.rules)
            self._note(entry, trial, "removed", rule).removed = len(removed)
        if kept := before - after:
            rule = differences.rule_against(min(kept), live, call.rules)
            self._note(entry, trial, "kept", rule).kept = len(kept)

    def _refuses(self, entry: Entry, trial: Trial, refusal: Refusal, outcome: str) -> None:
        verdict = self._note(entry, trial, outcome, refusal.rule, refusal.code)
        verdict.code, verdict.rule = refusal.code, refusal.rule

    def _changes(self, entry: Entry, trial: Trial, rule: str, changes: Changes) -> None:
        verdict = self._note(entry, trial, "changed", rule)
        earlier = [verdict.changed] if verdict.changed else []
        verdict.changed = ", ".join(earlier + [f"{name}={how}" for name, how in changes.items()])

    def _note(
        self, entry: Entry, trial: Trial, outcome: str, rule: str, code: str | None = None
    ) -> ShadowVerdict:
        """Count a difference, and return the part of the audit line that tells of it."""
        caller, policy = entry.caller, self._live.policy
        if caller is None and trial.caller is not None:
            caller, policy = trial.caller.id, self._candidate.policy
        is_key = caller is not None and type(policy.auth.get(caller.partition("/")[0])) is KeyAuth
        self._tally.add(entry, caller, is_key, outcome, rule, code)
        if not entry.shadow:
            entry.shadow = ShadowVerdict(self._candidate.policy.hash)
        return entry.shadow
