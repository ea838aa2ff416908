"""Names and versions of the requested packages. It fails, as their import would, when one is missing."""

from importlib import import_module

from bridge import read_request, send_reply

send_reply([f"{name} {import_module(name).__version__}" for name in read_request()])
