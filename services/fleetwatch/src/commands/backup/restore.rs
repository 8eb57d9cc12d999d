use anyhow::{Context, Result, ensure};
use model::{ClusterKey, Fleet};
use telemetry_store::Store;

use super::archive::{Archive, CONTROL_FILE, Manifest, SavedCluster};
use super::{Args, Part};
use crate::data_dir::DataDir;
use crate::output;
use crate::stores::StoreArgs;

pub(super) async fn run(args: &Args) -> Result<()> {
    let (archive, manifest) = Archive::open(&args.directory)?;
    let with_control = args.includes(Part::Control) && manifest.has_control;
    let with_telemetry = args.includes(Part::Telemetry) && manifest.telemetry_schema.is_some();
    ensure!(with_control || with_telemetry, "the backup does not hold the store that --only names");

    let (stores, is_embedded) = (&args.telemetry.stores, args.telemetry.clickhouse_url.is_none());
    // A running server would not see what arrives behind its back.
    let needs_lock = stores.database_url.is_none() || (with_telemetry && is_embedded);
    let lock =
        needs_lock.then(|| DataDir::create(&stores.data_dir)?.lock_for_server()).transpose()?;
    let source = format!("the backup of {}", manifest.began_at);
    if !with_telemetry {
        // Under a name of its own, so that it cannot finish a whole restore that was cut short.
        control_db(&archive, &format!("the control database in {source}"), stores).await?;
        warn_of_later_changes(&manifest);
        return Ok(stores.db().await?.finish_restore().await?);
    }
    let restore = async |store: Store| {
        store.migrate().await?;
        if with_control {
            begin(&source, stores, &store).await?;
            control_db(&archive, &source, stores).await?;
            warn_of_later_changes(&manifest);
        } else {
            let fleet = stores.tenants().await?.fleet().await?;
            ensure!(
                manifest.clusters.is_empty()
                    || manifest.clusters.iter().any(|saved| is_registered(saved, &fleet)),
                "the control database has none of the backup's clusters: restore it first, with --only control"
            );
            if is_embedded {
                stores.db().await?.begin_restore(&source, false).await?;
            }
        }
        let filled =
            telemetry(&archive, &manifest, &*stores.tenants().await?.fleet().await?, &store).await;
        filled.context("the telemetry is not all restored: run this command again")?;
        let db = stores.db().await?;
        db.finish_restore().await?;
        heads::directory::request_reload(&db).await?;
        // A head that has flushed since knows that ClickHouse has more than it does.
        crate::flush::ask_writers(&db).await.map(drop)
    };
    match &lock {
        Some(lock) if is_embedded => args.telemetry.with_own_engine(lock, restore).await,
        _ => args.telemetry.with_unflushed_store(restore).await,
    }
}

/// The stores must be new, or left by an attempt from the same source. No server starts on them until it has finished.
pub(super) async fn begin(source: &str, stores: &StoreArgs, store: &Store) -> Result<()> {
    let db = stores.db().await?;
    // Another service's rows would be read as those of whichever cluster has the same key in the backup.
    ensure!(
        db.unfinished_restore().await?.as_deref() == Some(source) || store.is_empty().await?,
        "ClickHouse already holds telemetry: use a new --data-dir or database, or restore one store with --only"
    );
    Ok(db.begin_restore(source, true).await?)
}

pub(super) async fn control_db(archive: &Archive, source: &str, stores: &StoreArgs) -> Result<()> {
    stores.db().await?.restore(source, archive.read(CONTROL_FILE)?).await?;
    output::line("restored the control database")
}

fn warn_of_later_changes(manifest: &Manifest) {
    output::note(format!(
        "warning: tokens revoked and customers offboarded after {} are back. Revoke and offboard them again before you start a server",
        manifest.began_at
    ));
}

fn is_registered(saved: &SavedCluster, fleet: &Fleet) -> bool {
    let cluster = fleet.by_key(ClusterKey(saved.key));
    cluster
        .is_some_and(|cluster| *cluster.id() == saved.id && cluster.customer.id == saved.customer)
}

/// Only for clusters that the control database knows, so that a purged one does not come back.
pub(super) async fn telemetry(
    archive: &Archive,
    manifest: &Manifest,
    fleet: &Fleet,
    store: &Store,
) -> Result<()> {
    for saved in &manifest.clusters {
        if !is_registered(saved, fleet) {
            output::line(format!(
                "left out {}, which the control database does not have",
                saved.id
            ))?;
            continue;
        }
        let open = |table: &str| archive.read(&saved.file_of(table)).map_err(std::io::Error::other);
        let progress =
            output::progress(&format!("restoring {}", saved.id), "{spinner} {msg} {elapsed}");
        store.load(ClusterKey(saved.key), &saved.tables, open).await?;
        drop(progress);
        output::line(format!("restored the telemetry of {}", saved.id))?;
    }
    Ok(())
}
