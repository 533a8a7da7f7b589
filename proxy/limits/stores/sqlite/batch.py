"""One batch, inside its transaction."""

import sqlite3

from proxy.limits.claim import CounterId
from proxy.limits.store import Batch, Ticket
from proxy.limits.stores.sqlite import jobs, rows
from proxy.limits.stores.sqlite.books import Books
from proxy.policy.limits import Budget

_SLOTS_USED = "$0, $1, (SELECT count(*) FROM job_slots WHERE name = $0 AND holder = $1)"


def apply(db: sqlite3.Connection, batch: Batch, replica: str, now: float) -> None:
    """Commit the batch, and only then tell its tickets and writes that they took effect."""
    # A failed transaction left nothing behind, so an abandoned batch has no admissions to report.
    tickets = [] if batch.is_abandoned else batch.tickets
    claims = {claim.counter: claim for ticket in tickets for claim in ticket.claims}
    budgets = [claim for claim in claims.values() if type(claim.limit) is Budget]
    of_jobs = [claim for write in batch.writes for claim in write.claims]
    books = Books(db, batch, budgets + of_jobs, replica, now)
    outcomes = jobs.write_all(db, batch.writes, books, now) if batch.writes else []
    used = {claim.counter: books.spent(claim) for claim in budgets}
    for name, holder, count in rows.read(db, _SLOTS_USED, "given", [*claims.keys() - used.keys()]):
        used[name, holder] = count
    before, in_flight = used.copy(), dict.fromkeys(used, 0)
    admitted = [ticket for ticket in tickets if _admit(ticket, used, in_flight, books)]
    for counter in (claim.counter for claim in budgets):
        books.add(counter, books.today, used[counter] - before[counter])
        if in_flight[counter]:
            books.add_in_flight(counter, in_flight[counter])
    opened = [
        (ticket.job, {books.today: ticket.credits} if ticket.credits else {})
        for ticket in admitted
        if ticket.job is not None
    ]
    jobs.open_all(db, opened)
    if opened or any(write.takes_over for write in batch.writes):
        jobs.mark_alive(db, replica, now)
    books.write()
    db.commit()
    for ticket in admitted:
        ticket.day = books.today
    for write, held in zip(batch.writes, outcomes, strict=True):
        write.held = held


def _admit(
    ticket: Ticket, used: dict[CounterId, int], in_flight: dict[CounterId, int], books: Books
) -> bool:
    """`used` is how each counter stands, and `in_flight` what this batch's calls have reserved."""
    credits, fits = ticket.credits, not ticket.is_reading
    for claim in ticket.claims:
        need = credits if type(claim.limit) is Budget else 1
        claim.left = claim.figure.amount - used[claim.counter]
        if need and claim.left < need:
            claim.is_full, fits = True, False
    if not fits:
        for claim in ticket.claims:
            if type(claim.limit) is Budget:
                books.fill_in(claim, in_flight[claim.counter])
        return False
    for claim in ticket.claims:
        need = credits if type(claim.limit) is Budget else 1
        claim.left -= need
        used[claim.counter] += need
    for counter in ticket.in_flight:
        in_flight[counter] += credits
    books.usage[ticket.team or "", ticket.caller, books.today] += credits
    return True
