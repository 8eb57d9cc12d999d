use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use faults::Incident;
use model::{AddressRange, ClusterId, ClusterSpec, ClusterState};
use serde_json::{Value, json};

use super::apply::{self, read_text};
use crate::client::{Client, Needs, Target, api_path, has_status};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create or replace the customers and clusters in a YAML file, all or none
    Apply {
        /// The file, or - for standard input
        file: PathBuf,
        /// Show the changes and make none
        #[arg(long)]
        dry_run: bool,
    },
    #[command(flatten)]
    Stored(Stored),
}

#[derive(clap::Subcommand)]
pub enum Stored {
    /// List the clusters
    List,
    /// Show when each signal last arrived, and who was refused and why
    Status {
        /// Only this cluster [default: every cluster, and the senders that claim none]
        id: Option<ClusterId>,
    },
    /// Show which faults the cluster's signals cannot reveal, and how to change that
    Coverage(super::triage::coverage::Args),
    /// Raise a labelled fault that pages like a real one
    TestFault {
        /// The cluster's id
        id: ClusterId,
        /// The node to put it on
        #[arg(long)]
        node: Option<String>,
        /// Have a node's agent send it, which tests the whole path. It takes up to a minute
        #[arg(long)]
        through_agent: bool,
    },
    /// Write the directory with which a customer installs the cluster's shippers, with a new token
    Bundle(super::cluster_bundle::Args),
    /// Print the settings for shippers that a cluster already has
    Snippets(super::cluster_bundle::Destination),
    /// Add an address or range to a cluster's allowlist
    Allow {
        /// The cluster's id
        id: ClusterId,
        /// Such as 203.0.113.7 or 203.0.113.0/28
        range: AddressRange,
    },
    /// Take an address or range off a cluster's allowlist
    Disallow {
        /// The cluster's id
        id: ClusterId,
        /// Such as 203.0.113.7 or 203.0.113.0/28
        range: AddressRange,
    },
    /// Let another `customer` value name this cluster, from its own addresses
    AcceptClaim {
        /// The cluster's id
        id: ClusterId,
        /// The value of the `customer` label
        claim: String,
    },
    /// Make a cluster live, observing, paused or retired
    SetState {
        /// The cluster's id
        id: ClusterId,
        /// live, observing, paused or retired
        state: ClusterState,
    },
}

impl Command {
    pub async fn run(self, target: &Target) -> Result<()> {
        match self {
            Self::Apply { file, dry_run } => apply(target, &file, dry_run).await,
            Self::Stored(command) => {
                target.with(Needs::Nothing, async |api| command.call(api).await).await
            }
        }
    }
}

impl Stored {
    async fn call(self, api: &Client) -> Result<()> {
        match self {
            Self::List => api.get("/api/clusters").show_all(show).await,
            Self::Status { id } => super::cluster_status::run(api, id).await,
            Self::Coverage(args) => args.run(api).await,
            Self::TestFault { id, node, through_agent } => {
                let show = |Incident { id, .. }| {
                    output::line(format!(
                        "raised incident {id}; `fleetwatch delivery list` shows whom it pages"
                    ))
                };
                let body = json!({"node": node, "through_agent": through_agent});
                api.post(api_path!("/api/clusters/{}/test-fault", id))
                    .json(body)
                    .show(show)
                    .await?;
                let status: Value =
                    api.get(api_path!("/api/clusters/{}/status", id)).read().await?;
                if let Some(cause) = status["why_not_paged"].as_str() {
                    output::note(format!("warning: a fault in {id} may page nobody: {cause}"));
                }
                Ok(())
            }
            Self::Bundle(args) => args.run(api).await,
            Self::Snippets(destination) => destination.print_snippets(api).await,
            Self::Allow { id, range } => {
                update(api, &id, |spec| Ok(json!({"allow": with(spec.allow, range)}))).await
            }
            Self::Disallow { id, range } => {
                let without = |mut spec: ClusterSpec| {
                    ensure!(
                        spec.allow.contains(&range),
                        "{range} is not an entry of the allowlist of {id}"
                    );
                    spec.allow.retain(|entry| *entry != range);
                    Ok(json!({"allow": spec.allow}))
                };
                update(api, &id, without).await
            }
            Self::AcceptClaim { id, claim } => {
                update(api, &id, |spec| {
                    Ok(json!({"accepted_claims": with(spec.accepted_claims, claim.clone())}))
                })
                .await
            }
            Self::SetState { id, state } => update(api, &id, |_| Ok(json!({"state": state}))).await,
        }
    }
}

async fn apply(target: &Target, path: &Path, dry_run: bool) -> Result<()> {
    let text = read_text(path)?;
    let send = async |api: &Client| {
        let call = api.post("/api/fleet").query(json!({"dry_run": dry_run})).text(&text);
        call.send().await.with_context(|| format!("cannot apply {}", path.display()))
    };
    let apply = async |api: &Client| {
        api.show(&send(api).await?, |applied| {
            apply::show(applied, dry_run, "`cluster set-state` retires it")
        })
    };
    if target.is_new().await? {
        if dry_run {
            output::note(format!(
                "warning: {} holds no installation, so this would create one",
                target.describe_stores()
            ));
            return target.with_scratch(apply).await;
        }
        // A file that is refused must not leave an empty installation behind.
        target.with_scratch(send).await?;
    }
    target.with(Needs::NoInstallation, apply).await
}

/// `patch` is made again if somebody else has changed the cluster meanwhile.
async fn update(
    api: &Client,
    id: &ClusterId,
    patch: impl Fn(ClusterSpec) -> Result<Value>,
) -> Result<()> {
    let (path, mut retries) = (api_path!("/api/clusters/{}", id), 0..20);
    loop {
        let read = api.get(path).send().await?;
        match api
            .patch(path)
            .if_match(&read)
            .json(patch(read.read()?)?)
            .show(|spec| show(vec![spec]))
            .await
        {
            Err(error)
                if has_status(&error, StatusCode::PRECONDITION_FAILED)
                    && retries.next().is_some() => {}
            outcome => return outcome,
        }
    }
}

fn with<T: PartialEq>(mut list: Vec<T>, item: T) -> Vec<T> {
    if !list.contains(&item) {
        list.push(item);
    }
    list
}

fn show(clusters: Vec<ClusterSpec>) -> Result<()> {
    let rows = clusters.into_iter().map(|spec| {
        [
            spec.id.to_string(),
            output::or_dash(spec.customer),
            format!("{}{}", spec.state, if spec.simulated { " (simulated)" } else { "" }),
            if spec.require_token { "required" } else { "optional" }.to_owned(),
            spec.allow.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
        ]
    });
    output::table(["CLUSTER", "CUSTOMER", "STATE", "TOKEN", "ALLOWED FROM"], rows)
}
