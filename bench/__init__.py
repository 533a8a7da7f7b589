"""Benchmarks of the proxy beside its peers: `python -m bench --help`. Linux, two cores or more.

`suites` lists the cases, `subjects` starts what is measured, `verify` proves that it does the job,
and `cost`, `latency` and `capacity` each state their method. All traffic stays on loopback.
"""
