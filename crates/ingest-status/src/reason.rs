//! Why the gateway refuses a request or a record, and what to do about it. The names are part of the API.

use model::ClusterId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefusalReason {
    UnlistedAddress,
    /// An unlisted address that is likely the cluster's new one.
    AddressChanged,
    FalseClaim,
    AmbiguousCluster,
    TokenRequired,
    InvalidToken,
    Paused,
    Retired,
    Overloaded,
    /// The customer is over one of its rates.
    RateLimited,
    /// The customer's unstored telemetry fills its share of the bus.
    QueueFull,
    Unavailable,
    /// The body stalled or broke off.
    Incomplete,
    /// The sender is the standby of a Prometheus pair, and may be about to take over.
    Failover,
    TooLarge,
    UnsupportedFormat,
    Malformed,
    RecordTooLarge,
    TooDeep,
    TooManySeries,
    TooManyLabels,
    LabelTooLong,
    InvalidLabels,
    TooOld,
    TooNew,
    /// Not a loss: the record was stored with its bad bytes replaced.
    InvalidUtf8,
}

impl RefusalReason {
    /// Whether the sender may be someone other than the cluster.
    pub fn is_about_identity(self) -> bool {
        use RefusalReason::*;
        matches!(
            self,
            UnlistedAddress
                | AddressChanged
                | FalseClaim
                | AmbiguousCluster
                | TokenRequired
                | InvalidToken
                | Retired
        )
    }

    /// `claim` is empty when there was none, or when it may not be shown.
    pub(super) fn remedy(self, cluster: Option<&ClusterId>, address: &str, claim: &str) -> String {
        use RefusalReason::*;
        let id = cluster.map_or("CLUSTER", ClusterId::as_str);
        let allow = format!(
            "if the address is this cluster's, run `fleetwatch cluster allow {id} {address}`"
        );
        // The claim is an unknown sender's text, and this is a command that staff will paste.
        let is_plain = claim.starts_with(|first: char| first.is_ascii_alphanumeric())
            && claim.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        match self {
            UnlistedAddress if cluster.is_none() => {
                format!(
                    "if the sender is a customer's, register its cluster, or run `fleetwatch cluster allow {id} {address}`"
                )
            }
            UnlistedAddress | AddressChanged => allow,
            FalseClaim if claim == id => {
                format!("the address is listed only for another cluster; {allow}")
            }
            FalseClaim => format!(
                "set the shipper's `customer` to {id}, or run `fleetwatch cluster accept-claim {id} {}`",
                if is_plain { claim } else { "VALUE" }
            ),
            AmbiguousCluster => {
                format!("set the shipper's `customer` label or X-Scope-OrgID header to {id}")
            }
            TokenRequired | InvalidToken => {
                format!(
                    "give the shipper a bearer token from `fleetwatch token create --cluster {id}`"
                )
            }
            Paused | Retired => {
                format!("to take its data again, run `fleetwatch cluster set-state {id} live`")
            }
            Overloaded => "senders retry; if it lasts, raise --ingest-memory-mib".into(),
            RateLimited => {
                "senders retry; if it lasts, send less or raise the limit with `fleetwatch customer set-limit`".into()
            }
            QueueFull => "senders retry; if it lasts, check ClickHouse, add writers, or have the customer send less".into(),
            TooManySeries => {
                "drop the metrics or labels with the most series, at the shipper or with metric_relabel_configs, or raise active_series with `fleetwatch customer set-limit`".into()
            }
            Unavailable => "senders retry; if it lasts, see the server's log".into(),
            Incomplete => {
                "senders retry; if it lasts, check the network or send smaller batches".into()
            }
            Failover => "senders retry; it is normal for a pair that pushes less often than every 10 s, and otherwise check the pair's other Prometheus".into(),
            TooLarge => "lower the shipper's batch size".into(),
            UnsupportedFormat | Malformed => {
                "check the shipper's path, protocol and compression".into()
            }
            RecordTooLarge | TooDeep => "shorten or flatten the record at the shipper".into(),
            TooManyLabels | LabelTooLong | InvalidLabels => {
                "drop or fix the labels at the shipper".into()
            }
            TooOld => "check the sender's clock, or raise the customer's retention".into(),
            TooNew => "check the sender's clock".into(),
            InvalidUtf8 => {
                "nothing was dropped; to keep the bytes, convert them to UTF-8 at the shipper"
                    .into()
            }
        }
    }
}
