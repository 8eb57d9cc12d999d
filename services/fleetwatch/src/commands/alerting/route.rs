use std::path::PathBuf;

use alert_routing::Routing;
use anyhow::{Context, Result, anyhow};
use model::Labels;
use model::time::now_ms;

use crate::commands::{actor, read_text};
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
    /// Replace the routes and inhibit rules with those of a YAML file
    Apply {
        /// The file, or - for standard input
        file: PathBuf,
    },
    /// Print the routes and inhibit rules, in a form that `apply` takes
    Show,
    /// Name the receivers that an alert with these labels would reach first
    Test {
        /// Such as severity=critical
        #[arg(value_name = "NAME=VALUE")]
        labels: Vec<String>,
        /// Take it for an incident's alert, not a rule's
        #[arg(long)]
        incident: bool,
    },
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let db = self.stores.existing_db().await?;
        match self.command {
            Command::Apply { file } => {
                let routing = Routing::parse(&read_text(&file)?)
                    .map_err(|why| anyhow!("{}: {why}", file.display()))?;
                alerts::routes::set(&db, &actor(), &routing).await?;
                output::line("applied")
            }
            Command::Show => output::json(&alerts::routes::get(&db).await?),
            Command::Test { labels, incident } => {
                let pairs = labels.iter().map(|pair| {
                    pair.split_once('=').with_context(|| format!("{pair:?} is not NAME=VALUE"))
                });
                let labels = Labels::new(pairs.collect::<Result<Vec<_>>>()?);
                let policy = alerts::load_policy(&db, now_ms()).await?;
                let fleet = tenants::Tenants::load(&db).await?.fleet().await?;
                let receivers = policy.receivers_of(labels, incident, &fleet);
                output::line(if receivers.is_empty() {
                    "(nobody)".to_owned()
                } else {
                    receivers.join("\n")
                })
            }
        }
    }
}
