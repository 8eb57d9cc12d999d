use model::Signal;

use crate::Language::{LogQL, PromQL};
use crate::{InvalidRules, Language, RuleFile};

const EITHER: &str = r#"sum(rate({app="a"}[5m])) > 1"#;
const LOGS: &str = r#"count_over_time({app="a"} |= "error" [5m]) > 0"#;

fn file(groups: &[&[&str]]) -> String {
    let groups = groups.iter().enumerate().map(|(index, expressions)| {
        let rules = expressions.iter().map(|expr| serde_json::json!({"record": "r", "expr": expr}));
        serde_json::json!({"name": index.to_string(), "rules": Vec::from_iter(rules)})
    });
    serde_json::json!({"namespace": "apps", "groups": Vec::from_iter(groups)}).to_string()
}

fn languages(file: Result<RuleFile, InvalidRules>) -> Vec<Language> {
    let rules = file.unwrap().groups.into_iter().flat_map(|group| group.rules);
    rules.map(|rule| rule.outline.language).collect()
}

#[test]
fn an_expression_of_both_languages_goes_by_its_group_and_then_by_its_file() {
    let of = |groups| languages(RuleFile::parse(&file(groups)));
    assert_eq!(of(&[&[EITHER, "vector(1)"], &[LOGS]]), [LogQL, PromQL, LogQL]);
    assert_eq!(of(&[&[EITHER], &["up"]]), [PromQL, PromQL]);
    assert_eq!(of(&[&[EITHER, "up"], &[LOGS, EITHER]]), [PromQL, PromQL, LogQL, LogQL]);
    assert_eq!(of(&[&[LOGS, r#"rate({__name__="a"}[5m])"#]]), [LogQL, PromQL]);
    assert_eq!(of(&[&[r#"rate({app="a"} |= "" [5m])"#]]), [LogQL]);
    assert_eq!(languages(RuleFile::parse_stored(&file(&[&[EITHER]]), false)), [PromQL]);
}

#[test]
fn a_bad_expression_is_refused_in_the_words_of_its_own_language() {
    for (expr, cause) in [
        (EITHER, "both PromQL and LogQL"),
        (r#"{app="a"} |= "error""#, "gives log lines"),
        (r#"rate({app="a"} |= "error")"#, "needs a range"),
        (r#"rate(up{job=~"a|b"})"#, "expected type range vector"),
    ] {
        let error = RuleFile::parse(&file(&[&[expr]])).err().unwrap().to_string();
        assert!(error.contains(cause), "{expr}: {error}");
    }
}

#[test]
fn what_is_recorded_from_logs_is_read_at_the_time_of_the_logs() {
    let file = RuleFile::parse(&file(&[&[LOGS, "r > 1", "r / up", "vector(1)"]])).unwrap();
    assert_eq!(
        Vec::from_iter(file.groups[0].rules.iter().map(|rule| rule.signal)),
        [Some(Signal::Logs), Some(Signal::Logs), Some(Signal::Metrics), None]
    );
}
