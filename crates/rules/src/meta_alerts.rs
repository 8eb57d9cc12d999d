//! Alerts about a rule itself. Without them, one that fails or overflows would look like one with nothing to say.

use std::collections::BTreeMap;

use model::Labels;

use crate::state::Match;

/// One rule in one cluster.
pub(crate) struct RuleRef<'a> {
    pub file: &'a str,
    pub group: &'a str,
    pub name: &'a str,
    pub id: &'a str,
    pub place: &'a Labels,
    pub self_service: bool,
}

impl RuleRef<'_> {
    pub fn key(&self, labels: &Labels) -> String {
        let Self { file, group, id, .. } = self;
        // A file's name can pass between staff and a customer, and its alerts must not.
        let whose = if self.self_service { "\0self-service" } else { "" };
        let identity = format!("{file}\0{group}\0{id}{whose}\0{}", labels.encoded());
        format!("rule/{}", alert_routing::fingerprint(&identity))
    }

    pub fn failing(&self, cause: &str) -> BTreeMap<String, Match> {
        let summary = format!("Rule {} of file {} keeps failing", self.name, self.file);
        self.alert("RuleFailing", "warning", summary, cause)
    }

    /// It has the rule's `severity`, since it stands for the rule's alerts.
    pub fn overflow(
        &self,
        omitted: usize,
        severity: Option<&str>,
        cause: &str,
    ) -> BTreeMap<String, Match> {
        let summary = format!(
            "Rule {} matches {omitted} more series than its limit, and those do not fire",
            self.name
        );
        self.alert("RuleLimitExceeded", severity.unwrap_or("warning"), summary, cause)
    }

    fn alert(
        &self,
        name: &str,
        severity: &str,
        summary: String,
        cause: &str,
    ) -> BTreeMap<String, Match> {
        let own =
            [("alertname", name), ("severity", severity), ("rule", self.name), ("file", self.file)];
        let labels = Labels::new(self.place.iter().chain(own));
        let annotations =
            [("summary".to_owned(), summary), ("description".to_owned(), cause.to_owned())].into();
        let (key, self_service) = (self.key(&labels), self.self_service);
        [(
            key,
            Match { labels, annotations, value: 1.0, for_customers: self_service, self_service },
        )]
        .into()
    }
}
