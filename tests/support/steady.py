"""Comments without the parts that differ from run to run, for snapshots."""

import re


def steady(text):
    text = re.sub(r"\]\(http[^)]*\)", "](URL)", text)
    text = re.sub(r"\d\d:\d\d UTC", "TIME", text)
    return re.sub(r"\b[0-9a-f]{7}\b", "COMMIT", text)
