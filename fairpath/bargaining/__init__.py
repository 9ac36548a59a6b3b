"""How candidate agreements share their gains among the parties. The audit never imports this."""

from fairpath.bargaining.result import Bargain, bargain

__all__ = ["Bargain", "bargain"]
