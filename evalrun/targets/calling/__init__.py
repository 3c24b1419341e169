"""Calls a Python target: in a process of its own, or in this one."""
