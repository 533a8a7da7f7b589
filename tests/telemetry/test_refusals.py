import time

from proxy.telemetry.entry import Entry
from proxy.telemetry.refusals import CALLERS, GROUPS, Refusals


def test_neither_a_crowd_nor_a_caller_with_many_mistakes_pushes_out_another():
    refusals = Refusals()

    def refuse(caller, rule):
        entry = Entry(time.time(), "id", "p")
        entry.caller, entry.code, entry.rule = caller, "X", rule
        refusals.add(entry)

    refuse("keys/ann", "fields")
    for number in range(2000):
        refuse(f"none/address-{number}", "fields")
        refuse("keys/bob", f"fields.{number}")
    callers = [group.caller for group in refusals.groups()]
    assert (callers[-1], len(callers)) == ("keys/ann", 1 + GROUPS + CALLERS)
