use anyhow::Result;
use model::time::{Time, now_ms};
use telemetry_store::Store;
use tenants::Tenants;

use super::archive::{Archive, CONTROL_FILE, FORMAT, Manifest, SavedCluster};
use super::{Args, Part};
use crate::output;

pub(super) async fn run(args: &Args) -> Result<()> {
    let tenants = args.telemetry.stores.existing_tenants().await?;
    crate::stores::ensure_whole(tenants.db()).await?;
    let archive = Archive::create(&args.directory)?;
    let with_control = args.includes(Part::Control);
    if args.includes(Part::Telemetry) {
        args.telemetry
            .with_store(async |store| save(&archive, &tenants, with_control, Some(&store)).await)
            .await?;
    } else {
        save(&archive, &tenants, with_control, None).await?;
    }
    output::line(format!("backed up to {}", args.directory.display()))
}

pub(super) async fn save(
    archive: &Archive,
    tenants: &Tenants,
    has_control: bool,
    store: Option<&Store>,
) -> Result<()> {
    let began_at = Time(now_ms());
    // Read before the dump, so that the dump knows every cluster whose telemetry is saved.
    let fleet = tenants.fleet().await?;
    if has_control {
        archive.write(CONTROL_FILE, async |out| Ok(tenants.db().dump(out).await?)).await?;
    }
    let mut clusters = Vec::new();
    if let Some(store) = store {
        let tables = store.tables_to_back_up().await?;
        for cluster in fleet.clusters() {
            let (id, customer) = (cluster.id().clone(), cluster.customer.id.clone());
            let saved = SavedCluster { key: cluster.key.0, id, customer, tables: tables.clone() };
            for table in &tables {
                let _progress = output::progress(
                    &format!("saving {table} of {}", saved.id),
                    "{spinner} {msg} {elapsed}",
                );
                archive
                    .write(&saved.file_of(table), async |out| {
                        Ok(store.dump(table, cluster.key, out).await?)
                    })
                    .await?;
            }
            clusters.push(saved);
        }
    }
    let telemetry_schema = store.map(|_| telemetry_store::SCHEMA_VERSION);
    archive.finish(&Manifest { format: FORMAT, began_at, has_control, telemetry_schema, clusters })
}
