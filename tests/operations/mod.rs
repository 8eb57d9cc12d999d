//! Running it as a service: outages, offboarding, backups and upgrades.

mod backup;
mod chaos;
mod offboarding;
mod outages;
mod retention;
mod stored_data;
mod tls;

use harness::Server;
use simulator::Shipper;

fn shipper(server: &Server, cluster: &str, address: &str) -> Shipper {
    Shipper::new(&server.ingest_url, cluster)
        .unwrap()
        .with_source(address.parse().unwrap())
        .unwrap()
}
