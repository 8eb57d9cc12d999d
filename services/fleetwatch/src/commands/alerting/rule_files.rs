use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use api::types::{RuleFileText, RuleFileView, RuleFileWithText, RuleFiles};
use model::time::Time;
use model::{ClusterId, CustomerId};
use rules::RuleFile;
use rules::preview::Preview;
use rules::report::{GroupReport, RuleProblem};

use crate::client::{Client, Needs, Target, api_path};
use crate::commands::apply::{self, Options, read_text};
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check rule files without a server, and list their rules
    Check {
        /// Prometheus's or Loki's rule files, PrometheusRule resources, or - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    #[command(flatten)]
    Stored(Stored),
}

#[derive(clap::Subcommand)]
pub enum Stored {
    /// Create or replace rule files. If one is bad, none is loaded
    Apply {
        /// Prometheus's or Loki's rule files, PrometheusRule resources, or - for standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// The name to store it under [default: the file's name without its extension]
        #[arg(long)]
        name: Option<String>,
        /// Evaluate it for this customer's clusters only [default: the whole fleet]
        #[arg(long)]
        customer: Option<CustomerId>,
        /// Whom to ask about it [default: you]
        #[arg(long)]
        owner: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// List the rule files
    List,
    /// Show how a file's rules are doing, and which fail or can never match
    Status {
        /// The name that it is stored under
        name: String,
    },
    /// Print a rule file
    Show {
        /// The name that it is stored under
        name: String,
    },
    /// Delete a rule file and resolve its alerts
    Delete {
        /// The name that it is stored under
        name: String,
    },
    /// Run a rule file over stored history, and list the pages that it would have sent
    Preview(PreviewArgs),
}

#[derive(clap::Args, serde::Serialize)]
pub struct PreviewArgs {
    /// The file, or - for standard input
    #[serde(skip)]
    file: PathBuf,
    /// Try it on this customer's clusters
    #[arg(long)]
    customer: Option<CustomerId>,
    /// Try it on this cluster
    #[arg(long)]
    cluster: Option<ClusterId>,
    /// RFC 3339 [default: a day before the end]
    #[arg(long)]
    start: Option<Time>,
    /// RFC 3339 [default: now]
    #[arg(long)]
    end: Option<Time>,
}

impl Command {
    pub async fn run(self, target: &Target) -> Result<()> {
        match self {
            Self::Check { files } => {
                files.iter().try_for_each(|file| check(file, target.wants_json()))
            }
            Self::Stored(command) => command.run(target).await,
        }
    }
}

impl Stored {
    async fn run(self, target: &Target) -> Result<()> {
        let file = |name: &str| api_path!("/api/rules/{}", name).clone();
        let needs =
            if matches!(self, Self::Preview(_)) { Needs::Telemetry } else { Needs::Nothing };
        let run = async |api: &Client| match self {
            Self::Apply { files, name, customer, owner, options } => {
                let call = api.post("/api/rules").query(options).json(RuleFiles {
                    files: named(&files, name)?,
                    customer,
                    owner,
                });
                call.show(|applied| apply::show(applied, options.dry_run, "--prune deletes it"))
                    .await
            }
            Self::List => {
                let header =
                    ["NAME", "CUSTOMER", "OWNER", "UPDATED", "RULES", "FIRING", "TROUBLED"];
                api.get("/api/rules").table(header, row).await
            }
            Self::Status { name } => {
                let view = api.get(&file(&name)).read::<RuleFileWithText>().await?.view;
                view.warnings
                    .iter()
                    .for_each(|warning| output::note(format!("warning: {warning}")));
                if api.json { output::json(&view.groups) } else { status(&view.groups) }
            }
            Self::Show { name } => {
                let show = |file: RuleFileWithText| {
                    file.text.context("its text is for staff")?.lines().try_for_each(output::line)
                };
                api.get(&file(&name)).show(show).await
            }
            Self::Delete { name } => {
                api.delete(&file(&name)).confirm(format!("deleted {name}")).await
            }
            Self::Preview(args) => {
                api.post("/api/rule-previews")
                    .query(&args)
                    .text(&read(&args.file)?.0)
                    .show(show_preview)
                    .await
            }
        };
        target.with(needs, run).await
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

fn named(paths: &[PathBuf], name: Option<String>) -> Result<Vec<RuleFileText>> {
    let mut files = Vec::<RuleFileText>::new();
    for path in paths {
        let stem = path
            .file_stem()
            .map(|stem| stem.to_string_lossy().into_owned())
            .filter(|stem| stem != "-");
        let name = name.clone().or(stem).context("standard input has no name: give --name")?;
        alert_routing::check_name("rule file", &name)
            .map_err(|why| anyhow!("{why}; --name sets another"))?;
        ensure!(
            files.iter().all(|file| file.name != name),
            "two files would be named {name}: apply them one at a time, with --name"
        );
        files.push(RuleFileText { name, text: read(path)?.0 });
    }
    Ok(files)
}

fn row(RuleFileView { info, groups, .. }: RuleFileView) -> [String; 7] {
    let rules = Vec::from_iter(groups.into_iter().flat_map(|group| group.rules));
    let firing: usize = rules.iter().map(|rule| rule.firing).sum();
    let troubled = rules.iter().filter(|rule| !rule.troubles.is_empty()).count();
    let [rules, firing, troubled] = [rules.len(), firing, troubled].map(|count| count.to_string());
    [
        info.name,
        output::or_dash(info.customer),
        info.owner,
        info.updated_at.to_string(),
        rules,
        firing,
        troubled,
    ]
}

fn status(groups: &[GroupReport]) -> Result<()> {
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
        output::line(format!("rules are paused in {cluster} until new samples, or for rules on logs new lines, are stored"))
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

fn show_preview(preview: Preview) -> Result<()> {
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
