"""Every metric, with its labels and its meaning. Prometheus and the manual both get these."""

PREFIX = "firescreen_"

METRICS = {
    "calls_total": ("route tool team status", "Calls, refused ones too."),
    "refusals_total": ("route code rule", "Refusals, and failures of an upstream."),
    "shadow_total": (
        "outcome rule caller",
        "Calls that the shadow policy would treat otherwise. `caller` is a key, or else `ENTRY/*`.",
    ),
    "calls_in_flight": ("", "Calls being served."),
    "own_seconds": ("", "A histogram of time in the proxy, with the store and token checks."),
    "upstream_seconds": ("", "A histogram of time spent waiting for upstreams."),
    "credits_spent_total": ("team", "Credits charged. A job counts when it ends."),
    "credits_saved_total": ("team", "Credits that the cache saved."),
    "budget_remaining": (
        "limit team",
        "Credits left in a team's budget, or with no team in everyone's.",
    ),
    "jobs_running": ("team operation", "Jobs that are running, on any replica."),
    "jobs_oldest_seconds": ("team operation", "The age of the oldest running job."),
    "jobs_pages_done": ("team operation", "Pages that running jobs have finished."),
    "jobs_pages_found": ("team operation", "Pages that running jobs know of."),
    "jobs_credits_spent": ("team operation", "Credits that running jobs have spent."),
    "jobs_credits_reserved": ("team operation", "Credits that running jobs hold."),
    "jobs_ended_total": ("route status", "Jobs that this process settled, by how they ended."),
    "alerts_waiting": ("", "Alerts that are not delivered yet. Absent with no `alerts`."),
    "cache_total": ("route result", "Calls where the cache is on: `hit`, `shared` or `miss`."),
    "cache_bytes": ("", "The size of the cache."),
    "empty_results_total": (
        "route cause",
        "Replies with no hit: the `upstream` found none, or the `rules` removed all.",
    ),
    "upstream_up": (
        "upstream",
        "0 after five failures in a row, or five 401s or 402s to our key, until a call succeeds.",
    ),
    "store_up": ("", "0 while the store does not answer. Absent with no store."),
    "reloads_total": ("result", "Reloads: `ok`, `invalid`, or in need of a `restart`."),
    "last_reload_ok": ("", "0 while a change is refused."),
    "unapplied_files": ("", "Files that differ from what is in force."),
    "policy_info": ("hash version", "Always 1. Its labels say what is in force."),
    "audit_lost_total": ("", "Audit lines that were dropped because nobody read them."),
}
