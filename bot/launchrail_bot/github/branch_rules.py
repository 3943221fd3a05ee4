"""What a branch's rules ask of a push and of a merge. GitHub's `protected` is true under any ruleset, however mild."""

from dataclasses import dataclass
from urllib.parse import quote

from launchrail_bot.forge import Branch
from launchrail_bot.github import models
from launchrail_bot.github.errors import ignoring
from launchrail_bot.github.session import Session
from launchrail_bot.missions.checks.base import PREFIX

# A new commit on top can satisfy these. Any other rule counts as closing the branch, because an App on a
# bypass list would be let through.
ALLOW_PUSHES = {
    *("creation", "deletion", "non_fast_forward", "required_linear_history", "required_signatures"),
    *("branch_name_pattern", "commit_message_pattern"),
    *("commit_author_email_pattern", "committer_email_pattern"),
    *("file_path_restriction", "file_extension_restriction", "max_file_path_length", "max_file_size"),
    "copilot_code_review",
}


class _Protection(models.Model):
    enabled: bool = True


class _Branch(models.Model):
    protection: _Protection = _Protection()


class _Context(models.Model):
    context: str


class _Parameters(models.Model):
    required_status_checks: list[_Context] = []
    allowed_merge_methods: list[str] | None = None


class _Rule(models.Model):
    type: str
    parameters: _Parameters | None = None


@dataclass(frozen=True)
class MergeRules:
    required_checks: set[str]
    has_queue: bool
    methods: list[str]  # best first

    @property
    def required_of_us(self) -> list[str]:
        return sorted(name for name in self.required_checks if name.startswith(PREFIX))


async def for_merging(session: Session, branch: str) -> MergeRules:
    """By rulesets and by branch protection. Under either, the branch counts as protected."""
    detail = await session.find(models.BranchDetail, f"branches/{quote(branch)}")
    rules: list[_Rule] = []
    if detail and detail.protected:
        with ignoring(403, 404):  # this plan or server has no rulesets
            rules = [rule async for rule in session.each(_Rule, f"rules/branches/{quote(branch)}")]
    classic = detail and detail.protection and detail.protection.required_status_checks
    required = set(classic.contexts if classic and classic.enforcement_level != "off" else ())
    # Squash comes first: fix rounds are not history that anyone wants on the base branch.
    methods = ["squash", "merge", "rebase"]
    for parameters in [rule.parameters for rule in rules if rule.parameters]:
        required |= {item.context for item in parameters.required_status_checks}
        methods = [each for each in methods if each in (parameters.allowed_merge_methods or methods)]
    return MergeRules(required, any(rule.type == "merge_queue" for rule in rules), methods)


async def bar_pushes(session: Session, branch: Branch) -> bool:
    if not branch.protected:
        return False
    with ignoring(403, 404):  # what cannot be read may forbid anything
        if (await session.get(_Branch, f"branches/{quote(branch.name)}")).protection.enabled:
            return True  # branch protection, whose settings only an administrator can read
        rules = {rule.type async for rule in session.each(_Rule, f"rules/branches/{quote(branch.name)}")}
        return not (rules and rules <= ALLOW_PUSHES)
    return True
