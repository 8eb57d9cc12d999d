//! What a template may cost.

use std::sync::atomic::{AtomicBool, Ordering};

use model::{Labels, Series};
use promql::{Selection, Source};

use super::Rig;
use crate::{EvalTime, Sources};
use go_template::{Context, Template};

fn expand(source: &str) -> String {
    let labels = Labels::new([("node", "n1")]);
    let context = Context::new(&labels, 1.5, &labels, "", 0, &|_| Ok(Vec::new()));
    Template::parse(source).map_or_else(|cause| cause, |template| template.expand(&context))
}

#[test]
fn costly_templates_fail_and_ordinary_ones_do_not() {
    let patterns =
        |count| format!("{{{{range {count}}}}}{{{{$x := match (print .) `a`}}}}{{{{end}}}}ok");
    for (source, expected) in [
        (patterns(32), "ok"),
        (patterns(33), "more than 32 regular expressions"),
        // What an earlier run compiled counts all the same.
        (patterns(33), "more than 32 regular expressions"),
        (r"{{range 9999}}{{$x := match `\pL{15}` `a`}}{{end}}ok".into(), "ok"),
        (
            "{{$x := printf `%9999d` 1}}{{range 999}}{{$y := match `a` $x}}{{end}}".into(),
            "works through",
        ),
        (format!("{{{{printf `{}` 1}}}}", "%[1]999999d".repeat(1_400)), "works through"),
        ("{{printf `%*d%*d` 999999 1 999999 1}}".into(), "works through"),
        (format!("{{{{print{}}}}}", " $".repeat(65)), "at most 64 arguments"),
        ("{{$value | printf `%s %d%% %5.2f` $labels.node 99999999}}".into(), "n1 99999999%  1.50"),
    ] {
        let text = expand(&source);
        let is_right = if expected == "ok" { text == "ok" } else { text.contains(expected) };
        assert!(is_right, "{source:.80}: {text:.200}");
    }
}

/// Time runs out just as the samples have been read.
struct Slow<'a>(&'a dyn Source, &'a AtomicBool);

impl Source for Slow<'_> {
    fn scan(
        &self,
        selection: &Selection,
        visit: &mut dyn FnMut(&Series) -> Result<(), promql::Error>,
    ) -> Result<(), promql::Error> {
        self.0.scan(selection, visit).inspect(|()| self.1.store(true, Ordering::Relaxed))
    }
}

#[test]
fn a_rule_is_cancelled_between_its_templates() {
    let rules =
        "groups: [{name: g, rules: [{alert: A, expr: up, annotations: {a: '{{$value}}'}}]}]";
    let (mut rig, cancelled) = (Rig::new(rules, &[("up", "1")]), AtomicBool::new(false));
    let limits = promql::EvalLimits { cancelled: &cancelled, ..Default::default() };
    let sources = Sources {
        stored: &Slow(&rig.stored, &cancelled),
        logs: &|_, _| Ok(Vec::new()),
        left_out: &[],
        metric_names: None,
        limits,
    };
    let (group, time) = (&rig.file.groups[0], EvalTime { clock_ms: 0, newest_ms: Some(0) });
    assert!(rig.evaluator.evaluate(group, &group.rules[0], time, &sources).is_err());
}
