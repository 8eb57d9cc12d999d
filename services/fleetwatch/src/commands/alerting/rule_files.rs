use std::path::{Path, PathBuf};

use alerts::rule_files::{Ownership, RuleFileInfo, RuleProgress};
use anyhow::{Context, Result, anyhow, ensure};
use model::time::Time;
use model::{ClusterId, ClusterState, CustomerId, Scope};
use rules::RuleFile;
use rules::report::{GroupReport, Progress, RuleProblem};
use tenants::Tenants;

use crate::commands::{actor, read_text};
use crate::output;
use crate::stores::TelemetryArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    telemetry: TelemetryArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check rule files without a server, and list their rules
    Check {
        /// Prometheus rule files or PrometheusRule resources, or - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Create or replace rule files. If one is bad, none is loaded
    Apply {
        /// Prometheus rule files or PrometheusRule resources, or - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// [default: the file's name without its extension]
        #[arg(long)]
        name: Option<String>,
        /// Evaluate it for this customer's clusters only [default: the whole fleet]
        #[arg(long)]
        customer: Option<CustomerId>,
        /// Whom to ask about it [default: you]
        #[arg(long)]
        owner: Option<String>,
    },
    /// List the rule files
    List,
    /// Show how a file's rules are doing, and which fail or can never match
    Status {
        name: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a rule file
    Show { name: String },
    /// Delete a rule file and resolve its alerts
    Delete { name: String },
    /// Run a rule file over stored history, and list the pages that it would have sent
    Preview(PreviewArgs),
}

#[derive(clap::Args)]
struct PreviewArgs {
    /// The file, or - for standard input
    file: PathBuf,
    #[arg(long)]
    customer: Option<CustomerId>,
    #[arg(long)]
    cluster: Option<ClusterId>,
    /// RFC 3339 [default: a day before the end]
    #[arg(long)]
    start: Option<Time>,
    /// RFC 3339 [default: now]
    #[arg(long)]
    end: Option<Time>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let tenants = async || self.telemetry.stores.existing_tenants().await;
        match self.command {
            Command::Check { files, json } => files.iter().try_for_each(|file| check(file, json)),
            Command::Apply { files, name, customer, owner } => {
                apply(&tenants().await?, &files, name, Ownership { customer, owner }).await
            }
            Command::List => list(&tenants().await?).await,
            Command::Status { name, json } => status(&tenants().await?, &name, json).await,
            Command::Show { name } => {
                let (_, text) =
                    alerts::rule_files::get(tenants().await?.db(), &Scope::Fleet, &name).await?;
                text.lines().try_for_each(output::line)
            }
            Command::Delete { name } => {
                alerts::rule_files::delete(tenants().await?.db(), &actor(), &name).await?;
                output::line(format!("deleted {name}"))
            }
            Command::Preview(args) => args.run(&tenants().await?, &self.telemetry).await,
        }
    }
}

fn read(path: &Path) -> Result<(String, RuleFile)> {
    let text = read_text(path)?;
    let file = RuleFile::parse(&text).map_err(|why| anyhow!("{}: {why}", path.display()))?;
    Ok((text, file))
}

fn check(path: &Path, json: bool) -> Result<()> {
    let outline = read(path)?.1.outline();
    if json {
        return output::json(&outline);
    }
    let rules = outline.groups.iter().flat_map(|group| {
        group
            .rules
            .iter()
            .map(|rule| [group.name.clone(), rule.name.clone(), rule.kind.to_string()])
    });
    output::table(["GROUP", "RULE", "KIND"], rules)?;
    outline
        .skipped
        .iter()
        .try_for_each(|object| output::line(format!("skipped {object}: it holds no rules")))
}

async fn apply(
    tenants: &Tenants,
    paths: &[PathBuf],
    name: Option<String>,
    ownership: Ownership,
) -> Result<()> {
    let mut files = std::collections::BTreeMap::new();
    for path in paths {
        let stem = path
            .file_stem()
            .map(|stem| stem.to_string_lossy().into_owned())
            .filter(|stem| stem != "-");
        let name = name.clone().or(stem).context("standard input has no name: give --name")?;
        alert_routing::check_name("rule file", &name)
            .map_err(|why| anyhow!("{why}; --name sets another"))?;
        ensure!(
            !files.contains_key(&name),
            "two files would be named {name}: apply them one at a time, with --name"
        );
        files.insert(name, read(path)?);
    }
    for (name, (text, file)) in files {
        alerts::rule_files::put(
            tenants.db(),
            &actor(),
            &name,
            ownership.clone(),
            &text,
            &file.outline(),
        )
        .await?;
        let rules: usize = file.groups.iter().map(|group| group.rules.len()).sum();
        output::line(format!("applied {name}: {rules} rules"))?;
    }
    Ok(())
}

async fn report(tenants: &Tenants, info: &RuleFileInfo) -> Result<Vec<GroupReport>> {
    let RuleProgress { rounds, states } =
        alerts::rule_files::progress(tenants.db(), &Scope::Fleet, &info.name).await?;
    let (outline, clusters) = (
        alerts::rule_files::outline(tenants.db(), info).await?,
        tenants.fleet().await?.within(&info.scope()),
    );
    Ok(Progress { outline, rounds, states, clusters }.report())
}

async fn list(tenants: &Tenants) -> Result<()> {
    let mut rows = Vec::new();
    for info in alerts::rule_files::list(tenants.db(), &Scope::Fleet).await? {
        let rules: Vec<_> =
            report(tenants, &info).await?.into_iter().flat_map(|group| group.rules).collect();
        let firing: usize = rules.iter().map(|rule| rule.firing).sum();
        let troubled = rules.iter().filter(|rule| !rule.troubles.is_empty()).count();
        let [rules, firing, troubled] =
            [rules.len(), firing, troubled].map(|count| count.to_string());
        rows.push([
            info.name,
            output::or_dash(info.customer),
            info.owner,
            info.updated_at.to_string(),
            rules,
            firing,
            troubled,
        ]);
    }
    output::table(["NAME", "CUSTOMER", "OWNER", "UPDATED", "RULES", "FIRING", "TROUBLED"], rows)
}

async fn status(tenants: &Tenants, name: &str, json: bool) -> Result<()> {
    let groups =
        report(tenants, &alerts::rule_files::get(tenants.db(), &Scope::Fleet, name).await?.0)
            .await?;
    if json {
        return output::json(&groups);
    }
    let rows = groups.iter().flat_map(|group| {
        group.rules.iter().map(|rule| {
            let evaluated = output::or_dash(group.last_evaluation);
            [
                group.name.clone(),
                rule.name.clone(),
                rule.pending.to_string(),
                rule.firing.to_string(),
                evaluated,
            ]
        })
    });
    output::table(["GROUP", "RULE", "PENDING", "FIRING", "EVALUATED"], rows)?;
    let waiting: std::collections::BTreeSet<_> =
        groups.iter().flat_map(|group| &group.waiting_for).collect();
    waiting.iter().try_for_each(|cluster| {
        output::line(format!("rules stand still in {cluster} until new samples are stored"))
    })?;
    groups
        .iter()
        .flat_map(|group| &group.rules)
        .flat_map(|rule| &rule.troubles)
        .try_for_each(print_trouble)
}

fn print_trouble(trouble: &RuleProblem) -> Result<()> {
    output::line(format!("{} in {}: {}", trouble.rule, trouble.cluster, trouble.cause()))
}

impl PreviewArgs {
    async fn run(self, tenants: &Tenants, telemetry: &TelemetryArgs) -> Result<()> {
        let (_, file) = read(&self.file)?;
        let clusters =
            tenants.fleet().await?.within(&self.customer.map_or(Scope::Fleet, Scope::Customer));
        let clusters = clusters.filter(|cluster| {
            self.cluster
                .as_ref()
                .map_or(cluster.spec.state != ClusterState::Retired, |id| id == cluster.id())
        });
        ensure!(!clusters.is_empty(), "no cluster matches: `fleetwatch cluster list` names them");
        // Nobody else waits for this process.
        let limits = query::QueryLimits {
            timeout: std::time::Duration::from_secs(3600),
            ..Default::default()
        };
        let (range, policy) = ((self.start, self.end), alerts::load_policy(tenants.db(), 0).await?);
        let work = async |store| {
            Ok(query::Querier::new(store, limits)
                .preview_rules(&clusters, file, range, policy, "")
                .await?)
        };
        let preview = telemetry.with_store(work).await?;
        if self.json {
            return output::json(&preview);
        }
        output::line(format!(
            "{} alerts would have fired, and sent {} pages",
            preview.alerts.len(),
            preview.pages.len()
        ))?;
        let pages = preview
            .pages
            .into_iter()
            .map(|page| [page.at.to_string(), page.receiver, page.reason.to_string(), page.title]);
        output::table(["AT", "RECEIVER", "REASON", "TITLE"], pages)?;
        preview.troubles.iter().try_for_each(print_trouble)
    }
}
