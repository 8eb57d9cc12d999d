//! Finds the Kubernetes event in a log record: the object that the Collector's `k8sobjects` receiver sends, in the
//! core/v1 or the events.k8s.io schema, or the attributes that its `k8s_events` receiver sets.

use model::wire::Event;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::resource::v1::Resource;
use serde_json::Value as Json;
use xxhash_rust::xxh3::xxh3_128;

use super::{logs, values};

/// The latest occurrence comes first.
const TIMES: [&str; 7] = [
    "/series/lastObservedTime",
    "/lastTimestamp",
    "/deprecatedLastTimestamp",
    "/eventTime",
    "/firstTimestamp",
    "/deprecatedFirstTimestamp",
    "/metadata/creationTimestamp",
];

pub enum EventObject {
    Event(Box<Event>),
    /// A watch's notice that the API server has dropped an old event. Nothing happened again.
    Expiry,
    Nothing,
}

pub fn find(record: &LogRecord, resource: &Resource, now_ns: i64) -> EventObject {
    let find = |key: &str| {
        values::find(&record.attributes, key).or_else(|| values::find(&resource.attributes, key))
    };
    let attribute = |key: &str| values::text(find(key));
    let declared = || attribute("k8s.resource.name") == "events";
    let body = match values::inner(&record.body) {
        body @ Some(Value::KvlistValue(_)) => values::json(body),
        Some(Value::StringValue(text)) if text.starts_with('{') && declared() => {
            serde_json::from_str(text).unwrap_or_default()
        }
        _ => Json::Null,
    };
    let object = body.get("object").filter(|object| object.is_object()).unwrap_or(&body);
    let has = |field: &str| object[field].is_object();
    let has_subject = has("involvedObject") || has("regarding");
    let mut event = match object["kind"].as_str() {
        Some("Event") | None if has("metadata") && (has_subject || declared()) => {
            from_object(object)
        }
        _ if find("k8s.event.reason").is_some() => from_attributes(record, attribute),
        _ => return EventObject::Nothing,
    };
    if body["type"] == "DELETED" {
        return EventObject::Expiry;
    }
    if event.namespace.is_empty() && event.object_kind != "Node" {
        event.namespace = attribute("k8s.namespace.name");
    }
    if event.object_kind == "Node" {
        event.node.clone_from(&event.object_name);
    }
    event.count = event.count.max(1);
    let times = [event.time_ns, logs::time_ns(record), now_ns];
    event.time_ns = times.into_iter().find(|time_ns| *time_ns != 0).unwrap_or_default();
    if event.uid.is_empty() {
        event.uid = format!("{:032x}", xxh3_128(&prost::Message::encode_to_vec(&event)));
    }
    // `k8s_events` sends only the involved object's version. A repeat changes the count or the time.
    if event.resource_version.is_empty() {
        event.resource_version = format!("{}@{}", event.count, event.time_ns);
    }
    EventObject::Event(Box::new(event))
}

fn from_object(object: &Json) -> Event {
    let first = |paths: &[&str]| {
        let texts = paths.iter().filter_map(|path| match object.pointer(path)? {
            Json::String(text) => Some(text.clone()),
            Json::Number(number) => Some(number.to_string()),
            _ => None,
        });
        texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default()
    };
    let subject =
        |field: &str| first(&[&format!("/involvedObject/{field}"), &format!("/regarding/{field}")]);
    let time = |path: &&str| {
        let time: jiff::Timestamp = object.pointer(path)?.as_str()?.parse().ok()?;
        i64::try_from(time.as_nanosecond()).ok().filter(|time_ns| *time_ns > 0)
    };
    let source = first(&[
        "/source/component",
        "/deprecatedSource/component",
        "/reportingComponent",
        "/reportingController",
    ]);
    let mut node = first(&["/source/host", "/deprecatedSource/host"]);
    if node.is_empty() && source == "kubelet" {
        node = first(&["/reportingInstance"]);
    }
    let counts = ["/series/count", "/count", "/deprecatedCount"].map(|path| count(&first(&[path])));
    Event {
        uid: first(&["/metadata/uid"]),
        resource_version: first(&["/metadata/resourceVersion"]),
        time_ns: TIMES.iter().find_map(time).unwrap_or_default(),
        r#type: first(&["/type"]),
        reason: first(&["/reason"]),
        message: first(&["/message", "/note"]),
        count: counts.into_iter().max().unwrap_or_default(),
        namespace: first(&[
            "/involvedObject/namespace",
            "/regarding/namespace",
            "/metadata/namespace",
        ]),
        object_kind: subject("kind"),
        object_name: subject("name"),
        object_uid: subject("uid"),
        node,
        source,
    }
}

fn from_attributes(record: &LogRecord, attribute: impl Fn(&str) -> String) -> Event {
    const WARN: i32 = 13;
    let r#type = match record.severity_text.as_str() {
        "" if record.severity_number >= WARN => "Warning",
        "" => "Normal",
        text => text,
    };
    Event {
        uid: attribute("k8s.event.uid"),
        resource_version: String::new(),
        time_ns: 0,
        r#type: r#type.into(),
        reason: attribute("k8s.event.reason"),
        message: values::text(values::inner(&record.body)),
        count: count(&attribute("k8s.event.count")),
        namespace: attribute("k8s.namespace.name"),
        object_kind: attribute("k8s.object.kind"),
        object_name: attribute("k8s.object.name"),
        object_uid: attribute("k8s.object.uid"),
        node: attribute("k8s.node.name"),
        source: attribute("k8s.event.reporting_controller"),
    }
}

/// A count that has been through a JSON processor may be a float.
fn count(text: &str) -> u64 {
    text.parse::<f64>().unwrap_or_default() as u64
}
