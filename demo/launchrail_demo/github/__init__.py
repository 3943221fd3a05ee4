"""A strict, stateful stand-in for GitHub, served over HTTP on loopback.

    with StandInGitHub(folder) as github:
        github.webhooks.send_to("http://127.0.0.1:8377/webhook")
        repo = github.create_repository("acme/shop", files={"README.md": "Shop\\n"})
        repo.grant("maintainer", "write")
        repo.open_issue("reporter", "Checkout fails").comment("maintainer", "/agent fix it")
        pull = github.wait_for(lambda: repo.pulls)[0]

The model (`world`, `repository`, `threads`, `pulls`, `checks`) holds the state and the rules. Tests act on
it as people; `routes/` acts on it as the App.
"""

from launchrail_demo.github.accounts import App, Installation
from launchrail_demo.github.checks import CheckRun, Deployment
from launchrail_demo.github.errors import Refusal
from launchrail_demo.github.exchange import Request
from launchrail_demo.github.pulls import Pull, Review, ReviewComment
from launchrail_demo.github.repository import Repository
from launchrail_demo.github.server import StandInGitHub
from launchrail_demo.github.threads import Comment, Issue
from launchrail_demo.github.webhooks import Delivery

__all__ = [
    "App",
    "CheckRun",
    "Comment",
    "Delivery",
    "Deployment",
    "Installation",
    "Issue",
    "Pull",
    "Refusal",
    "Repository",
    "Request",
    "Review",
    "ReviewComment",
    "StandInGitHub",
]
