//! The limits that docs/limits.md states. Each is well above what stock shippers send.

use std::time::Duration;

use model::time::HOUR_MS;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// An HTTP/1 request line with its headers. The memory budget does not see these.
pub const HEAD_BYTES: usize = 64 * KIB;
/// A body, both as sent and once decompressed. OTLP suggests this size.
pub const BODY_BYTES: usize = 64 * MIB;
/// What one request may expand to, with shared labels and resources written out for each record.
pub const EXPANDED_BYTES: usize = 256 * MIB;
/// The least that a record counts towards [`EXPANDED_BYTES`], which bounds the time spent on empty ones.
pub const RECORD_FLOOR_BYTES: usize = 64;
/// One log record, event, span, data point, histogram or resource.
pub const RECORD_BYTES: usize = 4 * MIB;
/// Arrays and maps inside one attribute or body. prost and serde_json stop just past it.
pub const NESTING: usize = 30;

pub const LABELS: usize = 256;
pub const ATTRIBUTES: usize = 1024;
pub const NAME_BYTES: usize = KIB;
pub const LABEL_VALUE_BYTES: usize = 16 * KIB;

/// A clock that shows local time as UTC is at most 14 hours ahead.
pub const AHEAD_MS: i64 = 15 * HOUR_MS;

/// For the PROXY header and the TLS handshake, and again for the first request's head.
pub const GREETING_TIME: Duration = Duration::from_secs(10);
pub const BODY_PAUSE: Duration = Duration::from_secs(10);
/// The most patient shipper gives up after this long.
pub const BODY_TIME: Duration = Duration::from_secs(60);
/// How long an import may wait: for its sender, who may be searching another database, or for room.
pub const IMPORT_PAUSE: Duration = Duration::from_secs(60);
/// Longer than the 90 s of Go's clients, so that they close first.
pub const IDLE_TIME: Duration = Duration::from_secs(120);

pub const CONNECTIONS: usize = 16_384;
/// So that no cluster can take them all. A trusted proxy has no such limit.
pub const CONNECTIONS_PER_ADDRESS: usize = 4096;
/// Shared by all addresses that are on no allowlist, so that they cannot crowd out the rest.
pub const UNLISTED_CONNECTIONS: usize = 256;
