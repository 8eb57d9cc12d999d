//! OTLP logs, under the names that Loki gives them. Kubernetes events arrive among them.

use model::time::NS_PER_MS;
use model::wire;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::resource::v1::Resource;

use super::events::{self, EventObject};
use super::{CHILDREN, HEAD, each_scope, read, schema, signed, values};
use crate::batch::Batch;
use crate::protobuf::{repeated, single};
use crate::refusal::Refusal;
use crate::tagger::Attributes;

/// The resource attributes that become stream labels: Loki's defaults, the node, and the tagger's.
const STREAM_LABELS: [&str; 23] = [
    "cloud_availability_zone",
    "cloud_region",
    "cluster",
    "container_name",
    "customer",
    "deployment_environment",
    "deployment_environment_name",
    "exported_cluster",
    "exported_customer",
    "k8s_cluster_name",
    "k8s_container_name",
    "k8s_cronjob_name",
    "k8s_daemonset_name",
    "k8s_deployment_name",
    "k8s_job_name",
    "k8s_namespace_name",
    "k8s_node_name",
    "k8s_pod_name",
    "k8s_replicaset_name",
    "k8s_statefulset_name",
    "service_instance_id",
    "service_name",
    "service_namespace",
];
/// Each covers four severity numbers, from 1.
const LEVELS: [&str; 6] = ["trace", "debug", "info", "warn", "error", "fatal"];

pub fn decode(envelope: &[u8], resource: &Resource, batch: &mut Batch) -> Result<(), Refusal> {
    let mut attributes = Attributes::new();
    values::add_flattened(&mut attributes, "", resource.attributes.clone())?;
    let (labels, others) =
        attributes.into_iter().partition(|(name, _)| STREAM_LABELS.contains(&name.as_str()));
    let stream = batch.stream(labels, others)?;
    each_scope(envelope, batch, |scope, batch| {
        let head = single(scope, HEAD)?;
        let shared = scope_attributes(read(head, &schema::SCOPE, batch)?)?;
        for record in repeated(scope, CHILDREN) {
            batch.record(|batch| {
                let record: LogRecord = read(record?, &schema::LOG_RECORD, batch)?;
                match events::find(&record, resource, batch.now_ms() * NS_PER_MS) {
                    EventObject::Event(event) => batch.event(*event),
                    EventObject::Expiry => Ok(()),
                    EventObject::Nothing => {
                        batch.expand(head.len())?;
                        batch.log(&stream, convert(record, &shared)?)
                    }
                }
            })?;
        }
        Ok(())
    })
}

fn scope_attributes(scope: InstrumentationScope) -> Result<Attributes, Refusal> {
    let mut attributes = Attributes::new();
    values::add_flattened(&mut attributes, "", scope.attributes)?;
    add_fields(&mut attributes, [("scope_name", scope.name), ("scope_version", scope.version)]);
    Ok(attributes)
}

/// Zero when it has neither time.
pub fn time_ns(record: &LogRecord) -> i64 {
    signed(if record.time_unix_nano == 0 {
        record.observed_time_unix_nano
    } else {
        record.time_unix_nano
    })
}

fn convert(record: LogRecord, scope: &Attributes) -> Result<wire::LogRecord, Refusal> {
    let time_ns = time_ns(&record);
    let named = usize::try_from(record.severity_number)
        .ok()
        .and_then(|number| LEVELS.get(number.checked_sub(1)? / 4));
    let level =
        named.map_or_else(|| record.severity_text.to_lowercase(), |level| (*level).to_owned());
    let mut attributes = scope.clone();
    values::add_flattened(&mut attributes, "", record.attributes)?;
    let number = |value: i64| if value == 0 { String::new() } else { value.to_string() };
    let observed_ns = signed(record.observed_time_unix_nano);
    add_fields(
        &mut attributes,
        [
            ("dropped_attributes_count", number(record.dropped_attributes_count.into())),
            ("event_name", record.event_name),
            ("flags", number(record.flags.into())),
            ("observed_timestamp", number(if observed_ns == time_ns { 0 } else { observed_ns })),
            ("severity_number", number(record.severity_number.into())),
            ("severity_text", record.severity_text),
            ("span_id", id(&record.span_id)),
            ("trace_id", id(&record.trace_id)),
        ],
    );
    Ok(wire::LogRecord {
        id: 0,
        time_ns,
        body: values::into_text(record.body.and_then(|body| body.value)),
        level,
        attributes,
    })
}

/// Some SDKs write zeros for no id.
pub fn id(bytes: &[u8]) -> String {
    if bytes.iter().all(|byte| *byte == 0) { String::new() } else { hex::encode(bytes) }
}

/// An attribute that a field displaces is kept under `exported_`.
pub fn add_fields<const N: usize>(attributes: &mut Attributes, fields: [(&str, String); N]) {
    for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
        if let Some(own) =
            attributes.insert(name.into(), value).filter(|own| *own != attributes[name])
        {
            attributes
                .insert(crate::tagger::exported(name, |name| attributes.contains_key(name)), own);
        }
    }
}
