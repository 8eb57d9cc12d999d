use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use model::{AddressRange, Cluster, ClusterId, ClusterSpec, ClusterState};
use tenants::FleetFile;

use super::{actor, read_text};
use crate::output;
use crate::stores::StoreArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    stores: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Create or replace the customers and clusters in a YAML file, all or none
    Apply {
        /// The file, or - for standard input
        file: PathBuf,
        /// Show the changes and make none
        #[arg(long)]
        dry_run: bool,
    },
    /// List the clusters
    List,
    /// Show when each signal last arrived, and who was refused and why
    Status {
        /// [default: every cluster, and the senders that claim none]
        id: Option<ClusterId>,
        #[arg(long)]
        json: bool,
    },
    /// Show which faults the cluster's signals cannot reveal, and how to change that
    Coverage(super::triage::coverage::Args),
    /// Raise a labelled fault that pages like a real one
    TestFault {
        id: ClusterId,
        #[arg(long)]
        node: Option<String>,
        /// Have a node's agent send it, which tests the whole path. It takes up to a minute
        #[arg(long)]
        through_agent: bool,
    },
    /// Write the directory with which a customer installs the cluster's shippers, with a new token
    Bundle(super::cluster_bundle::Args),
    /// Print the settings for shippers that a cluster already has
    Snippets(super::cluster_bundle::Target),
    /// Add an address or range to a cluster's allowlist
    Allow { id: ClusterId, range: AddressRange },
    /// Take an address or range off a cluster's allowlist
    Disallow { id: ClusterId, range: AddressRange },
    /// Let another `customer` value name this cluster, from its own addresses
    AcceptClaim { id: ClusterId, claim: String },
    /// Make a cluster live, observing, paused or retired
    SetState { id: ClusterId, state: ClusterState },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let stores = &self.stores;
        match self.command {
            Command::Apply { file, dry_run } => apply(stores, &file, dry_run).await,
            Command::List => {
                show(stores.existing_tenants().await?.fleet().await?.clusters().map(AsRef::as_ref))
            }
            Command::Status { id, json } => {
                super::cluster_status::run(&stores.existing_tenants().await?, id, json).await
            }
            Command::Coverage(args) => args.run(&stores.existing_tenants().await?).await,
            Command::TestFault { id, node, through_agent } => {
                let tenants = stores.existing_tenants().await?;
                let cluster = tenants.cluster(&id).await?;
                let (db, actor, node) = (tenants.db(), actor(), node.as_deref());
                let incident = match through_agent {
                    true => {
                        incidents::send_test_fault_through_agent(db, &actor, &cluster, node).await?
                    }
                    false => incidents::send_test_fault(db, &actor, &cluster, node).await?,
                };
                output::line(format!(
                    "raised incident {}; `fleetwatch delivery list` shows whom it pages",
                    incident.id
                ))
            }
            Command::Bundle(args) => args.run(&stores.existing_tenants().await?).await,
            Command::Snippets(target) => {
                target.print_snippets(&stores.existing_tenants().await?).await
            }
            Command::Allow { id, range } => {
                update(stores, &id, |spec| add_once(&mut spec.allow, range)).await
            }
            Command::Disallow { id, range } => {
                update(stores, &id, |spec| disallow(spec, range)).await
            }
            Command::AcceptClaim { id, claim } => {
                update(stores, &id, |spec| add_once(&mut spec.accepted_claims, claim)).await
            }
            Command::SetState { id, state } => {
                update(stores, &id, |spec| {
                    spec.state = state;
                    Ok(())
                })
                .await
            }
        }
    }
}

async fn apply(stores: &StoreArgs, path: &Path, dry_run: bool) -> Result<()> {
    let documents: Vec<FleetFile> =
        serde_saphyr::from_multiple_with_options(&read_text(path)?, model::yaml::options())
            .map_err(|error| {
                model::yaml::breach(&error).map_or_else(|| error.into(), anyhow::Error::msg)
            })
            .with_context(|| format!("cannot apply {}", path.display()))?;
    let mut file = FleetFile::default();
    for document in documents {
        file.customers.extend(document.customers);
        file.clusters.extend(document.clusters);
    }
    ensure!(
        file.customers.len() + file.clusters.len() > 0,
        "{} lists no customers and no clusters",
        path.display()
    );
    let changes = stores.tenants().await?.apply_fleet(&actor(), file, dry_run).await?;
    changes.iter().try_for_each(output::line)?;
    match (changes.len(), dry_run) {
        (0, _) => output::line("nothing to change"),
        (_, true) => output::line("dry run: nothing was changed"),
        (_, false) => Ok(()),
    }
}

async fn update(
    stores: &StoreArgs,
    id: &ClusterId,
    edit: impl FnOnce(&mut ClusterSpec) -> db::Result<()>,
) -> Result<()> {
    show([&*stores.existing_tenants().await?.update_cluster(&actor(), id, edit).await?])
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) -> db::Result<()> {
    if !list.contains(&item) {
        list.push(item);
    }
    Ok(())
}

fn disallow(spec: &mut ClusterSpec, range: AddressRange) -> db::Result<()> {
    let missing =
        || db::Error::Invalid(format!("{range} is not an entry of the allowlist of {}", spec.id));
    let position = spec.allow.iter().position(|entry| *entry == range).ok_or_else(missing)?;
    spec.allow.remove(position);
    Ok(())
}

fn show<'a>(clusters: impl IntoIterator<Item = &'a Cluster>) -> Result<()> {
    let rows = clusters.into_iter().map(|Cluster { customer, spec, .. }| {
        [
            spec.id.to_string(),
            customer.id.to_string(),
            format!("{}{}", spec.state, if spec.simulated { " (simulated)" } else { "" }),
            if spec.require_token { "required" } else { "optional" }.to_owned(),
            spec.allow.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        ]
    });
    output::table(["CLUSTER", "CUSTOMER", "STATE", "TOKEN", "ALLOWED FROM"], rows)
}
