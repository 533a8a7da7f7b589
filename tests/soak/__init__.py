"""Endurance: real proxy processes under faults, overload and oversized input."""
