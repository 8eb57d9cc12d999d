use proptest::prelude::*;

use super::{Rig, evaluator, shared_files};
use crate::RuleFile;

const PLAIN: &str = "\
groups:
- name: gpu
  rules:
  - alert: Hot
    expr: |
      heat
        > 90
    for: 5m
    labels:
      priority: 1
    annotations:
      summary: '{{ $labels.node }} is hot'
";

fn indented(text: &str, spaces: usize) -> String {
    text.lines().map(|line| format!("{:spaces$}{line}\n", "")).collect()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let resource = format!(
        "apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata:\n  name: gpu\n  uid: 1\nspec:\n{}",
        indented(PLAIN, 2)
    );
    let expected = RuleFile::parse(PLAIN).unwrap().outline().groups;
    for text in [
        format!("\u{feff}{}", PLAIN.replace('\n', "\r\n")),
        format!("# Ours\n\n---\n{PLAIN}...\n"),
        format!(
            "---\n# Source: chart/empty.yaml\n---\nkind: Service\nmetadata: {{name: s}}\nspec: {{ports: [1]}}\n---\n{resource}---\n"
        ),
        format!(
            "apiVersion: v1\nitems:\n-\n{}kind: List\nmetadata:\n  resourceVersion: \"\"\n",
            indented(&resource, 2)
        ),
        resource.clone(),
    ] {
        assert_eq!(
            RuleFile::parse(&text).unwrap_or_else(|why| panic!("{why}\n{text}")).outline().groups,
            expected
        );
    }
    let twice = RuleFile::parse(&format!("{resource}---\n{resource}")).unwrap();
    assert_eq!(
        twice.groups.iter().map(|group| &group.name).collect::<Vec<_>>(),
        ["gpu", "gpu (gpu)"]
    );
}

#[test]
fn a_bad_file_is_refused_with_the_line_and_the_cause() {
    for (good, bad, line, cause) in [
        ("> 90", ">", 6, "Hot"),
        ("for: 5m", "for: 5 minutes", 8, "for"),
        ("for: 5m", "fro: 5m", 8, "fro"),
        ("for: 5m", "for: 5m\n    for: 6m", 9, "duplicate"),
        ("$labels.node }}", "$labels.node | shout }}", 12, "shout"),
        ("$labels.node", "$lables.node", 12, "$lables"),
        ("alert: Hot", "record: hot", 4, "takes no `for`"),
        ("  rules:", "  interval: 1ms\n  rules:", 3, "between 1s and 1d"),
        ("name: gpu", "name:\u{a0}gpu", 2, "no-break space"),
        ("groups:", "group:", 1, "no rule groups"),
        ("      priority", "\tpriority", 10, ""),
    ] {
        let error = RuleFile::parse(&PLAIN.replace(good, bad))
            .err()
            .unwrap_or_else(|| panic!("{bad} passed"))
            .to_string();
        assert!(error.contains(&format!("line {line}")) && error.contains(cause), "{bad}: {error}");
    }
    assert!(RuleFile::parse("").is_err());
}

#[test]
fn other_projects_files_load_and_evaluate() {
    let Some(files) = shared_files() else { return };
    let mut count = 0;
    for file in files {
        count += file.groups.iter().map(|group| group.rules.len()).sum::<usize>();
        let mut rig = Rig { evaluator: evaluator(&file), file, ..Rig::new(PLAIN, &[("up", "1")]) };
        rig.round(0);
        assert_eq!(rig.states().find_map(|state| state.error.as_ref()), None);
    }
    assert!(count > 234, "{count}");
}

fn refusal(text: &str) -> String {
    RuleFile::parse(text).err().expect("it passed").to_string()
}

#[test]
fn many_aliases_and_labels_are_read_and_their_templates_are_shared() {
    let labels: String = (0..30).map(|index| format!("l{index}: '{{{{ $value }}}}', ")).collect();
    let text = format!(
        "groups:\n- name: g\n  labels: &all {{{labels}}}\n  rules:\n{}",
        "  - {alert: A, expr: up, annotations: *all}\n".repeat(5_000)
    );
    let file = RuleFile::parse(&text).unwrap();
    let rules = &file.groups[0].rules;
    assert!(std::sync::Arc::ptr_eq(&rules[0].labels["l0"], &rules[4_999].labels["l0"]));
}

#[test]
fn what_grows_too_large_when_written_out_is_refused_in_plain_words() {
    let long = "x".repeat(16_000);
    let rules = |rule: &str| format!("  rules:\n{}", format!("  - {rule}\n").repeat(3_000));
    let start = format!("groups:\n- name: g\n  labels: {{a: &long {long}}}\n");
    let aliased = refusal(&(start.clone() + &rules("{alert: *long, expr: up}")));
    assert!(aliased.contains("aliases written out"), "{aliased}");
    let inherited = refusal(&(start + &rules("{alert: A, expr: up}")));
    assert!(inherited.contains("line 2: copied to each rule"), "{inherited}");
}

#[test]
fn many_resources_with_one_group_name_are_told_apart_briefly() {
    let resource = |index: usize| {
        let metadata = format!("{{name: r, namespace: n{}}}", index.min(2));
        format!("---\nmetadata: {metadata}\nspec: {{groups: [{{name: g}}]}}\n")
    };
    let file = RuleFile::parse(&(0..1_100).map(resource).collect::<String>()).unwrap();
    assert_eq!(
        [0, 1, 2, 3, 1_099].map(|at| file.groups[at].name.as_str()),
        ["g", "g (n1/r)", "g (n2/r)", "g (n2/r) 2", "g (n2/r) 1098"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_damage_to_a_file_panics(at in 0..PLAIN.len(), cut in 0..8_usize, text in "[-{}:'\"\\[&*|$.( \n\té0x]{0,6}") {
        let damaged = format!("{}{text}{}", &PLAIN[..at], &PLAIN[(at + cut).min(PLAIN.len())..]);
        match RuleFile::parse(&damaged) {
            Ok(_) => drop(Rig::new(&damaged, &[("heat", "99")]).round(0)),
            Err(error) => prop_assert!(error.to_string().contains("line"), "{error}"),
        }
    }
}

#[test]
fn vmalerts_harmless_fields_pass_and_every_bad_rule_is_listed() {
    let file = |rules| {
        format!("groups:\n- name: g\n  type: prometheus\n  concurrency: 2\n  rules:\n{rules}")
    };
    crate::RuleFile::parse(&file("  - {alert: A, expr: up, debug: true}")).unwrap();
    let error = crate::RuleFile::parse(&file(
        "  - {alert: A, expr: rate(up)}\n  - {alert: B, expr: up default 1}",
    ))
    .err()
    .unwrap();
    assert_eq!(
        Vec::from_iter(error.to_string().lines().map(|line| line[..9].to_owned())),
        ["line 6: A", "line 7: B"]
    );
}
