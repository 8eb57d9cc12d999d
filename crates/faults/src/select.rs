//! Which records the gateway copies to triage.
//!
//! Only the kernel's own logs count. A pod chooses its container's name, its labels and what it prints, but not its
//! namespace, so every built-in selector pins the namespace or requires that there is none.

use std::collections::BTreeMap;

use model::wire::{Event, KernelLine, LogRecord, LogStream};
use model::{Labels, TriageSettings};
use serde::Deserialize;

use crate::metric::Metric;
use crate::pattern;

const SYSTEM_NAMESPACES: &str =
    "|dmesg-logging|kube-system|monitoring|gpu-operator|otel-collector|trainy-system|konduktor";
const HOST_LOGS: &str = "*syslog*|*journal*|varlogs|/var/log/messages";
const KERNEL: &str = "kernel|kern|kmsg|dmesg";

const POD_SELECTORS: &[&[(&str, &str)]] = &[
    &[("namespace", "dmesg-logging"), ("container", "|dmesg"), ("daemonset", "|dmesg")],
    &[("namespace", SYSTEM_NAMESPACES), ("daemonset", "dmesg")],
];

/// These apply only to logs that name no pod and no namespace.
const HOST_SELECTORS: &[&[(&str, &str)]] = &[
    &[("transport", "kernel")],
    &[("syslog_identifier", "kernel")],
    &[("facility", "kern|kernel|0")],
    &[("job", KERNEL)],
    &[("service_name", KERNEL)],
    &[("file", "*kern.log|*/dmesg|/dev/kmsg")],
    &[("job", HOST_LOGS), ("line_tag", "kernel")],
    &[("service_name", HOST_LOGS), ("line_tag", "kernel")],
    &[("file", HOST_LOGS), ("line_tag", "kernel")],
];

pub fn is_health_series(labels: &Labels) -> bool {
    Metric::of(labels).is_some()
}

/// The values of a health series that tell triage only that all is well.
#[derive(Debug, Clone, Copy)]
pub struct HealthyRange {
    at_most: f32,
}

impl HealthyRange {
    /// A healthy sample that follows another sooner need not be copied. Triage then sees what a 30 s scrape shows.
    pub const REPEAT_MS: i64 = 25_000;

    /// `None` unless it is a health series.
    pub fn of(labels: &Labels) -> Option<Self> {
        let spelling = metric_catalog::identify(labels.name())?;
        let at_most = match Metric::of_spelling(spelling, labels)? {
            // Below DCGM's marks for a missing value.
            Metric::GpuPulse | Metric::Utilization => (1e7 / spelling.scale) as f32,
            Metric::GpuTemperature | Metric::MemoryTemperature | Metric::AmdTemperature => 80.0,
            // Idle, clocks set by the application, and the power cap.
            Metric::ClockReasons => 7.0,
            // For these, zero is the bad news.
            Metric::AmdHealth
            | Metric::PortState
            | Metric::PortRate
            | Metric::PcieWidth
            | Metric::Up => -1.0,
            Metric::Condition
                if labels.get("status").is_none_or(|s| s.eq_ignore_ascii_case("true")) =>
            {
                -1.0
            }
            _ => 0.0,
        };
        Some(Self { at_most })
    }

    #[inline]
    pub fn covers(self, value: f64) -> bool {
        (0.0..=f64::from(self.at_most)).contains(&value)
    }
}

pub fn is_node_event(event: &Event) -> bool {
    event.object_kind == "Node"
}

/// The stream's records that the kernel wrote. A journal or a syslog mixes them with others.
pub fn kernel_lines(settings: &TriageSettings, stream: &LogStream) -> Vec<KernelLine> {
    let labels = Labels::from_encoded(&stream.labels);
    let whole = Source { labels: &labels, resource: &stream.resource, record: None, journal: None };
    let from_host = whole.get("namespace").is_empty() && whole.get("pod").is_empty();
    let all = whole.is_kernel(settings, from_host);
    if !all && !from_host {
        return Vec::new();
    }
    let mut lines = Vec::new();
    for record in &stream.records {
        let journal = JournalEntry::of(record);
        let source = Source { record: Some(record), journal: journal.as_ref(), ..whole };
        if all || source.is_kernel(settings, from_host) {
            lines.push(KernelLine {
                node: source.get("node").to_owned(),
                pod: source.get("pod").to_owned(),
                time_ns: record.time_ns,
                text: journal.as_ref().map_or_else(|| record.body.clone(), JournalEntry::line),
                record_id: record.id,
            });
        }
    }
    lines
}

#[derive(Clone, Copy)]
struct Source<'a> {
    labels: &'a Labels,
    resource: &'a BTreeMap<String, String>,
    record: Option<&'a LogRecord>,
    journal: Option<&'a JournalEntry>,
}

impl<'a> Source<'a> {
    fn is_kernel(&self, settings: &TriageSettings, from_host: bool) -> bool {
        let has = |name: &str, wanted: &str| pattern::matches(wanted, self.get(name));
        let built_in = |selectors: &[&[(&str, &str)]]| {
            selectors.iter().any(|pairs| pairs.iter().all(|(name, wanted)| has(name, wanted)))
        };
        match &settings.kernel_streams {
            _ if from_host && self.get("job") == model::agent::JOB => has("transport", "kernel"),
            Some(selectors) => selectors.iter().any(|pairs| {
                pairs.iter().all(|(name, wanted)| has(&name.replace('.', "_"), wanted))
            }),
            None => built_in(POD_SELECTORS) || from_host && built_in(HOST_SELECTORS),
        }
    }

    /// A label by its short name, which stands for each shipper's spelling, or by its own. "" when absent.
    fn get(&self, name: &str) -> &'a str {
        let spellings: &[&str] = match name {
            "namespace" => &["k8s_namespace_name", "namespace"],
            "pod" => &["k8s_pod_name", "pod"],
            "container" => &["k8s_container_name", "container"],
            "daemonset" => &["k8s_daemonset_name", "daemonset"],
            "node" => &[
                "k8s_node_name",
                "node",
                "node_name",
                "nodename",
                "kubernetes_node",
                "host_name",
                "hostname",
                "host",
            ],
            "transport" => &["transport", "_TRANSPORT", "_transport"],
            "syslog_identifier" => &["syslog_identifier", "SYSLOG_IDENTIFIER", "appname"],
            "file" => &["filename", "log_file_path", "log_file_name"],
            _ => &[name],
        };
        let labelled = spellings.iter().find_map(|name| {
            let of_resource = || self.resource.get(*name);
            let of_record = || self.record?.attributes.get(*name);
            self.labels.get(name).or_else(|| Some(of_resource().or_else(of_record)?.as_str()))
        });
        labelled.or_else(|| self.in_body(name)).unwrap_or_default()
    }

    fn in_body(&self, name: &str) -> Option<&'a str> {
        match name {
            "transport" => Some(&self.journal?.transport),
            "node" => self.journal?.hostname.as_deref(),
            "line_tag" => self.record?.body.split_once(": ")?.0.rsplit(' ').next(),
            _ => None,
        }
    }
}

/// The Collector's journald receiver sends the whole entry as the body.
#[derive(Deserialize)]
struct JournalEntry {
    #[serde(rename = "MESSAGE")]
    message: String,
    #[serde(rename = "_TRANSPORT")]
    transport: String,
    #[serde(rename = "_HOSTNAME")]
    hostname: Option<String>,
    #[serde(rename = "_SOURCE_MONOTONIC_TIMESTAMP")]
    uptime_us: Option<String>,
}

impl JournalEntry {
    fn of(record: &LogRecord) -> Option<Self> {
        record.body.starts_with('{').then(|| serde_json::from_str(&record.body).ok())?
    }

    fn line(&self) -> String {
        match self.uptime_us.as_ref().and_then(|text| text.parse::<u64>().ok()) {
            Some(us) => format!("[{}.{:06}] {}", us / 1_000_000, us % 1_000_000, self.message),
            None => self.message.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const XID: &str = "Mar  2 10:13:35 n1 kernel: NVRM: Xid (PCI:0000:3b:00): 79, gone";

    fn lines(settings: &TriageSettings, labels: &str, body: &str) -> Vec<KernelLine> {
        let labels = Labels::new(labels.split(' ').filter_map(|pair| pair.split_once('=')));
        let records = vec![LogRecord { body: body.into(), ..Default::default() }];
        let stream = LogStream { labels: labels.encoded().into(), records, ..Default::default() };
        kernel_lines(settings, &stream)
    }

    #[test]
    fn the_kernels_streams_count_and_a_pod_that_imitates_them_does_not() {
        let counts = |labels, body| !lines(&TriageSettings::default(), labels, body).is_empty();
        for labels in [
            "k8s_namespace_name=dmesg-logging k8s_container_name=dmesg",
            "namespace=dmesg-logging",
            "k8s_daemonset_name=dmesg",
            "job=systemd-journal transport=kernel",
            "filename=/var/log/kern.log",
            "job=syslog",
        ] {
            assert!(counts(labels, XID), "{labels}");
        }
        for labels in [
            "k8s_namespace_name=team k8s_container_name=dmesg k8s_daemonset_name=dmesg",
            "k8s_namespace_name=team namespace=dmesg-logging job=kernel transport=kernel",
            "k8s_namespace_name=dmesg-logging k8s_container_name=trainer",
            "service_name=trainer",
        ] {
            assert!(!counts(labels, XID), "{labels}");
        }
        assert!(!counts("job=syslog", &format!("Mar  2 10:13:35 n1 kubelet[9]: {XID}")));
    }

    #[test]
    fn a_journal_entry_gives_its_host_stamp_and_message() {
        let entry = r#"{"MESSAGE":"m","_HOSTNAME":"n1","_SOURCE_MONOTONIC_TIMESTAMP":"5000007","_TRANSPORT":"kernel"}"#;
        let found = lines(&TriageSettings::default(), "", entry);
        assert_eq!((found[0].node.as_str(), found[0].text.as_str()), ("n1", "[5.000007] m"));
        assert!(
            lines(&TriageSettings::default(), "", &entry.replace("kernel", "stdout")).is_empty()
        );
    }

    #[test]
    fn a_clusters_own_selectors_replace_the_built_in_ones() {
        let own = BTreeMap::from([("k8s.namespace.name".into(), "ops-*".into())]);
        let settings = TriageSettings { kernel_streams: Some(vec![own]), ..Default::default() };
        assert_eq!(lines(&settings, "k8s_namespace_name=ops-1", XID).len(), 1);
        assert!(lines(&settings, "k8s_namespace_name=dmesg-logging", XID).is_empty());
    }
}
