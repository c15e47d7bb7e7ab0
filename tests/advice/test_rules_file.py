import pytest

from mlsubmit.advice import rulebook
from mlsubmit.errors import UsageError
from tests.advice.events import MB, Log, even, rules_of, task

SKEWED = Log().stage([*even(), task(40, size=1000 * MB)])


def rules_file(folder, text):
    (folder / "rules.yaml").write_text(text, encoding="utf-8")
    return folder / "rules.yaml"


def test_a_threshold_is_overridden_and_the_rest_kept(tmp_path):
    def found(threshold):
        path = rules_file(
            tmp_path, f"rules:\n  data-skew:\n    thresholds: {{min_seconds: {threshold}}}"
        )
        return rules_of(SKEWED.advice(tmp_path, rules=path))

    assert (found("1e1"), found(500)) == (["data-skew"], [])


def test_every_word_can_be_replaced(tmp_path):
    path = rules_file(
        tmp_path,
        "rules:\n  data-skew:\n    problem: 数据倾斜\n    evidence: 'Stufe {stage} {} {a.b} 100%'\n"
        "report:\n  title: Rat für {job}\n  column_host: Rechner\n",
    )
    advice = SKEWED.advice(tmp_path, rules=path)
    assert advice.findings[0].evidence == "Stufe 0 {} {a.b} 100%"
    for report in (advice.to_text(), advice.to_html()):
        assert all(words in report for words in ("Rat für app", "数据倾斜", "Rechner"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("rules:\n  data-skw: {}", r"rules.yaml:2: unknown key data-skw\n.*data-skew\?"),
        ("gc: {}", "unknown key gc\n.*version, rules, report"),
        ("rules:\n  gc:\n    min_seconds: 1", ":3: unknown key.*\n.*under `thresholds:`"),
        ("rules: {gc: {thresholds: {min_seconds: '1,5'}}}", ":1: 1,5 is not a number"),
        ("rules: {gc: {thresholds: {min_seconds: nan}}}", "nan is not a number"),
        ("rules: {gc: {thresholds: {min_seconds: -1}}}", "min_seconds cannot be -1"),
        ("rules: {gc: {thresholds: {min_seconds: }}}", "min_seconds is empty"),
        ("rules:\n  gc:\n    evidence: {time}", r":3: evidence must be text.*\n.*in quotes"),
        ("rules: {gc: {thresholds: {min_share: 15}}}", "between 0 and 1"),
        ("rules: {gc: {thresholds: {growth: 1}}}", "must be above 1"),
        ("rules: {gc: {evidence: 'in {tme}'}}", r"unknown name \{tme\}.*\n.*time\?"),
        ("rules: [gc]", "rules must be a mapping"),
        ("version: 2", "unknown version 2"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, said):
    with pytest.raises(UsageError, match=said):
        rulebook.load(rules_file(tmp_path, text))


def test_every_rule_has_a_threshold():
    assert all(rule.thresholds["min_seconds"] >= 1 for rule in rulebook.load().rules.values())
