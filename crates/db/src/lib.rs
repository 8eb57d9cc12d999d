//! The control database, on SQLite or PostgreSQL: connections, migrations, leases, the audit log and the outbox. Each
//! domain keeps its SQL in a crate of its own.
//!
//! Both run the same SQL: `$N` placeholders, and only BIGINT, DOUBLE PRECISION, TEXT and BYTEA. Whatever is not
//! filtered or sorted on lives in a JSON `document` column.

pub mod apply;
pub mod audit;
mod connection;
mod connector;
mod database;
mod dump;
mod error;
mod external_url;
mod leases;
mod migrations;
pub mod outbox;
mod pool;
mod precondition;
pub mod schema;
mod shards;
#[cfg(any(test, feature = "testing"))]
pub mod testing;

pub use connection::Connection;
pub use database::{Db, Tx, parse_all, plain_text};
pub use error::{Error, Result};
pub use leases::Lease;
pub use pool::Pool;
pub use precondition::{Precondition, etag};
pub use shards::Shard;
