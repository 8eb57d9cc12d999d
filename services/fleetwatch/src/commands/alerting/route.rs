use anyhow::{Result, ensure};
use api::types::{RouteTest, RouteTestResult};
use model::{Labels, MatchOp};

use crate::client::Client;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Apply an alertmanager.yml: routes, inhibit rules, receivers, time intervals and templates
    Apply(super::config::Args),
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

impl Command {
    pub async fn run(self, api: &Client) -> Result<()> {
        match self {
            Self::Apply(args) => args.run(api).await,
            Self::Show => api.get("/api/routes").show_json().await,
            Self::Test { labels, incident } => {
                // As amtool reads them, with or without quotes.
                let matchers = super::matchers(labels)?;
                ensure!(
                    matchers.iter().all(|one| one.op() == MatchOp::Equal),
                    "write each label as NAME=VALUE"
                );
                let labels = Labels::new(matchers.iter().map(|one| (one.name(), one.value())));
                let show = |RouteTestResult { receivers, .. }| {
                    output::line(if receivers.is_empty() {
                        "(nobody)".to_owned()
                    } else {
                        receivers.join("\n")
                    })
                };
                api.post("/api/route-tests").json(RouteTest { labels, incident }).show(show).await
            }
        }
    }
}
