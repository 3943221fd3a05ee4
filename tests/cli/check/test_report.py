from launchrail.check import report
from launchrail_bot.missions.facts import Annotation


def test_a_message_that_the_summary_has_is_not_printed_again_with_its_place():
    places = [
        Annotation(path="t.py", line=4, level="warning", title=f"{name} fails as it was", message=message)
        for name, message in (("test_a", "1 is not 2"), ("test_b", "3 is not 4"))
    ]
    summary = "- `t.py::test_a` fails as it was: `1 is not 2`"
    check = report.Checked(
        name="agent/verify",
        commit="0" * 40,
        conclusion="neutral",
        title="",
        summary=summary,
        annotations=places,
    )

    assert [line.strip() for line, _ in report.lines([check])][1:] == [
        "- t.py::test_a fails as it was: 1 is not 2",
        "t.py:4: test_a fails as it was",
        "t.py:4: test_b fails as it was: 3 is not 4",
    ]
