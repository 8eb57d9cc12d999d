//! Stamps `customer` and `cluster`. What a sender wrote under those names is kept under `exported_` when it differs.

use std::collections::BTreeMap;

use model::{CLUSTER_LABEL, CUSTOMER_LABEL, Cluster, Labels};

use crate::limits::{LABEL_VALUE_BYTES, LABELS, NAME_BYTES};
use crate::refusal::{Refusal, RefusalReason, quoted};

pub type Attributes = BTreeMap<String, String>;

fn check_labels(labels: &Labels) -> Result<(), Refusal> {
    for (index, (name, value)) in labels.iter().enumerate() {
        check_count(index + 1, LABELS)?;
        check_name(name)?;
        if value.len() > LABEL_VALUE_BYTES {
            let (name, length) = (quoted(name), value.len());
            let message = format!(
                "the label {name} has a value of {length} bytes, over {LABEL_VALUE_BYTES}: drop or shorten it"
            );
            return Err(Refusal::new(RefusalReason::LabelTooLong, message));
        }
    }
    Ok(())
}

/// Checks the sender's labels against the limits, and stamps them.
pub fn tagged(labels: Labels, cluster: &Cluster) -> Result<Labels, Refusal> {
    check_labels(&labels)?;
    let mut tagged = labels.clone();
    for (name, stamp) in stamps(cluster) {
        if let Some(own) = labels.get(name).filter(|own| is_foreign(own, stamp, cluster)) {
            tagged = tagged.with(&exported(name, |name| labels.get(name).is_some()), own);
        }
        tagged = tagged.with(name, stamp);
    }
    Ok(tagged)
}

/// Applies the customer's rules, which can read the stamps and cannot change them. `None` if they drop the series.
pub fn relabelled(tagged: &Labels, cluster: &Cluster) -> Result<Option<Labels>, Refusal> {
    let outcome = cluster.customer.metric_relabel_configs.apply(tagged);
    let too_long = |error| Refusal::new(RefusalReason::LabelTooLong, format!("{error}"));
    let Some(labels) = outcome.map_err(too_long)? else { return Ok(None) };
    if labels.name().is_empty() {
        let name = quoted(tagged.name());
        let message = format!("metric_relabel_configs leave a series of {name} without a name");
        return Err(Refusal::new(RefusalReason::InvalidLabels, message));
    }
    let own = labels.filter(|name| ![CUSTOMER_LABEL, CLUSTER_LABEL].contains(&name));
    check_labels(&own)?;
    Ok(Some(stamps(cluster).iter().fold(own, |labels, (name, stamp)| labels.with(name, stamp))))
}

/// Clears the two names, so that no attribute can pass for a stamp in a query.
pub fn export_stamp_names(attributes: &mut Attributes, cluster: &Cluster) {
    for (name, stamp) in stamps(cluster) {
        if let Some(own) = attributes.remove(name).filter(|own| is_foreign(own, stamp, cluster)) {
            attributes.insert(exported(name, |name| attributes.contains_key(name)), own);
        }
    }
}

pub fn stamps(cluster: &Cluster) -> [(&'static str, &str); 2] {
    [(CUSTOMER_LABEL, cluster.customer.id.as_str()), (CLUSTER_LABEL, cluster.id().as_str())]
}

/// Installed shippers put the cluster's id in `customer`, and the stamps say that already.
pub fn is_foreign(own: &str, stamp: &str, cluster: &Cluster) -> bool {
    !own.is_empty() && own != stamp && own != cluster.id().as_str()
}

pub fn exported(name: &str, taken: impl Fn(&str) -> bool) -> String {
    let mut name = format!("exported_{name}");
    while taken(&name) {
        name.insert_str(0, "exported_");
    }
    name
}

pub fn check_count(count: usize, limit: usize) -> Result<(), Refusal> {
    if count <= limit {
        return Ok(());
    }
    let message =
        format!("a record has over {limit} labels or attributes: drop some at the sender");
    Err(Refusal::new(RefusalReason::TooManyLabels, message))
}

pub fn check_name(name: &str) -> Result<(), Refusal> {
    if name.len() <= NAME_BYTES {
        return Ok(());
    }
    let (length, name) = (name.len(), quoted(name));
    let message = format!("the name {name} has {length} bytes, over {NAME_BYTES}: shorten it");
    Err(Refusal::new(RefusalReason::LabelTooLong, message))
}

/// A name that PromQL and LogQL accept unquoted. Each run of other characters becomes one underscore.
pub fn label_name(name: &str) -> String {
    let mut safe = String::with_capacity(name.len());
    if name.starts_with(|first: char| first.is_ascii_digit()) {
        safe.push_str("key_");
    }
    for character in name.chars() {
        if character.is_ascii_alphanumeric() || character == '_' {
            safe.push(character);
        } else if !safe.ends_with('_') {
            safe.push('_');
        }
    }
    safe
}

/// Adds a pair under its [`label_name`]. Values whose names collide are joined with `;`.
pub fn add_attribute(
    attributes: &mut Attributes,
    name: &str,
    value: String,
) -> Result<(), Refusal> {
    check_name(name)?;
    if name.is_empty() || value.is_empty() {
        return Ok(());
    }
    let slot = attributes.entry(label_name(name)).or_default();
    if slot.is_empty() {
        *slot = value;
    } else if *slot != value {
        slot.push(';');
        slot.push_str(&value);
    }
    check_count(attributes.len(), crate::limits::ATTRIBUTES)
}
