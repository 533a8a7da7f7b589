"""One caller's floods, each alone and then all at once, beside another caller's small searches."""

import asyncio

from tests.soak.trial import MIB
from tests.support import floods
from tests.support.processes import Mock
from tests.support.source import Source

MAX_MEMORY = 512  # MiB in use
MEMORY_CAP = 768 * MIB  # which also counts what is reserved and never used, such as stacks


async def every_flood(trial):
    """One caller's floods, one by one and then all at once"""
    source, mock = trial.cleanup.enter_context(Source()), Mock(trial.folder / "mock")
    trial.cleanup.callback(mock.kill)
    policy = floods.POLICY.format(large=source.url, usual=mock.wait_until_serving().url)
    proxy = trial.serve(policy, memory=MEMORY_CAP)
    made = {name: [make()] for name, make in floods.FLOODS.items()}
    made["all at once"] = [flood for [flood] in made.values()]
    waits = []
    for name, chosen in made.items():
        outcome = await asyncio.to_thread(floods.run, proxy, source, *chosen)
        expect_no_harm(trial, name, outcome)
        waits.append(outcome.longest_wait)
    trial.note(f"a bystander waited at most {max(waits):.2f} s; {trial.expect_memory(MAX_MEMORY)}")


def expect_no_harm(trial, name, outcome):
    trial.expect(outcome.bystander.keys() == {200}, "a bystander is never refused", (name, outcome))
    trial.expect(500 not in outcome.statuses, "a flood gets no 500", (name, outcome))


TRIALS = [every_flood]
