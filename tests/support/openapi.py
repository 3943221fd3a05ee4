"""Checks the requests that the stand-in received against GitHub's own API description."""

import json
import os
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft4Validator

from tests.support.tools import missing

# The description does not mark every parameter that may hold slashes.
WITH_SLASHES = {"path", "ref", "branch", "basehead", "tree_sha", "name"}
GRAPHQL = {
    "parameters": [],
    "body_required": True,
    "body": {
        "type": "object",
        "required": ["query"],
        "properties": {"query": {"type": "string"}, "variables": {}, "operationName": {}},
    },
}


def description_file():
    tools = os.environ.get("LAUNCHRAIL_TEST_TOOLS")
    path = Path(tools) / "openapi" / "requests.json" if tools else None
    return path if path and path.exists() else None


def available():
    """False where the description is not installed, except in CI, where that fails the test."""
    if not description_file() and os.environ.get("LAUNCHRAIL_TEST_STRICT"):
        missing("GitHub's API description")
    return description_file() is not None


@cache
def operations():
    if not available():
        missing("GitHub's API description")
    described = json.loads(description_file().read_text(encoding="utf-8"))
    described["POST"]["/graphql"] = GRAPHQL
    return described


@cache
def pattern(template):
    def group(match):
        name = match[1].replace("-", "_")
        return f"(?P<{name}>{'.*' if name in WITH_SLASHES else '[^/]+'})"

    return re.compile(re.sub(r"\{([^}]+)\}", group, template))


@cache
def find(method, path):
    """The matching operation with the most fixed text, so that `/issues/comments` is not issue "comments"."""
    candidates = [t for t in operations().get(method, {}) if path.startswith(t.partition("{")[0])]
    matching = [template for template in candidates if pattern(template).fullmatch(path)]
    return max(matching, key=lambda template: len(re.sub(r"\{[^}]+\}", "", template)), default=None)


def violations(requests):
    found = (f"{r.method} {r.path}: {problem}" for r in list(requests) for problem in problems(r))
    return list(dict.fromkeys(found))


def problems(request):
    template = find(request.method, request.path)
    if not template:
        yield "GitHub describes no such operation"
        return
    operation = operations()[request.method][template]
    for place, given in (
        ("path", pattern(template).fullmatch(request.path).groupdict()),
        ("query", request.query),
    ):
        described = {p["name"]: p for p in operation["parameters"] if p["in"] == place}
        yield from parameter_problems(place, given, described)
    if request.body is None:
        if operation["body_required"]:
            yield "the body is missing"
    elif operation["body"] is None:
        if request.body:
            yield "the operation takes no body"
    else:
        for error in Draft4Validator(operation["body"]).iter_errors(request.body):
            yield f"body{error.json_path[1:]}: {error.message[-200:]}"
        yield from unknown_fields(request.body, [operation["body"]], "body")


def parameter_problems(place, given, described):
    for name, parameter in described.items():
        if place == "query" and parameter.get("required") and name not in given:
            yield f"query parameter {name} is missing"
    for name, text in given.items():
        if name not in described:
            yield f"unknown {place} parameter {name}"
            continue
        validator = Draft4Validator(described[name]["schema"])
        readings = [
            text,
            [text],
            int(text) if text.isdecimal() else {"true": True, "false": False}.get(text, text),
        ]
        if not any(validator.is_valid(reading) for reading in readings):
            yield f"{place} parameter {name}: {next(validator.iter_errors(text)).message}"


def alternatives(schemas):
    for schema in schemas:
        yield schema
        for keyword in ("oneOf", "anyOf", "allOf"):
            yield from alternatives(schema.get(keyword, []))


def unknown_fields(value, schemas, where):
    """The schemas allow extra fields and GitHub ignores them, which is how a misspelt one goes unnoticed."""
    schemas = list(alternatives(schemas))
    if isinstance(value, list):
        for item in value:
            yield from unknown_fields(item, [s["items"] for s in schemas if "items" in s], f"{where}[]")
    elif isinstance(value, dict):
        named = [s["properties"] for s in schemas if "properties" in s]
        # Beside `oneOf` or `anyOf`, the alternatives' "anything else" only defers to the enclosing schema.
        if not named or (schemas[0].get("additionalProperties") and "properties" in schemas[0]):
            return
        for name, item in value.items():
            if known := [properties[name] for properties in named if name in properties]:
                yield from unknown_fields(item, known, f"{where}.{name}")
            else:
                yield f"unknown field {where}.{name}"
