//! What a storm costs, with ten times the faulty nodes or ten times the alerts and silences, and how long another
//! cluster's page waits during one.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness::{ProcessId, Server, Webhook, eventually, until};
use model::time::now_ms;
use serde_json::json;
use simulator::{LogLine, Request, Shipper};

use crate::backend::Meter;
use crate::figure::{Figure, percentile};

const XID_79: &str = "[81234.5] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.";
const LOCKUP: &str = "[81234.5] watchdog: Watchdog detected hard LOCKUP on cpu 7";
const TIMEOUT: Duration = Duration::from_secs(60);
/// Triage saves the nodes of a resolved incident after the API has answered.
const SETTLING: Duration = Duration::from_secs(3);
const NODES_PER_REQUEST: usize = 100;
/// Clusters that each have one fault, since faults that strike one cluster together share a page.
const BYSTANDERS: usize = 60;
const BYSTANDER_INTERVAL: Duration = Duration::from_millis(700);

#[derive(clap::Args)]
#[group(id = "storm")]
pub struct Args {
    /// For `storm`: the faulty nodes of the larger storm
    #[arg(long, default_value_t = 20_000)]
    storm_nodes: usize,
    /// For `storm`: the larger number of open alerts, and of silences
    #[arg(long, default_value_t = 5_000)]
    storm_alerts: usize,
}

pub async fn run(args: &Args) -> Result<Vec<Figure>> {
    let (nodes, alerts) = (args.storm_nodes, args.storm_alerts);
    let (small, large) = (storm(nodes / 10).await?, storm(nodes).await?);
    let (few, many) = (page_cost(alerts / 10).await?, page_cost(alerts).await?);
    let growth =
        |measure: String, ours, tenth| Figure::new(measure, ours, "a tenth", tenth).at_most(12.0);
    let wait = |name, percent| {
        let measure = format!("Another cluster's page during a storm of {nodes} nodes, {name} s");
        Figure::new(measure, percentile(&large.waits, percent), "limit", 1.0)
    };
    Ok(vec![
        growth(format!("Taking in {nodes} faulty nodes, CPU s"), large.intake, small.intake),
        growth("Resolving their parent, CPU s".to_owned(), large.resolving, small.resolving),
        wait("median", 50),
        wait("longest", 100).at_most(1.0),
        growth(format!("A page among {alerts} alerts and silences, CPU ms"), many, few),
    ])
}

struct Rig {
    server: Server,
    on_call: Webhook,
    shipper: Shipper,
    bystanders: usize,
}

impl Rig {
    /// Without a writer, whose work would hide that of triage.
    async fn start() -> Result<Self> {
        let server = Server::builder().args(["--roles=gateway,triage,alerting,api"]).start().await;
        for name in (0..BYSTANDERS).map(|at| format!("other-{at}")).chain(["storm".to_owned()]) {
            server.register(&name, "acme", "127.0.0.1").await;
        }
        let (on_call, shipper) = (server.on_call().await, Shipper::new(&server.ingest_url, "")?);
        tokio::time::sleep(Duration::from_secs(2)).await;
        Ok(Self { server, on_call, shipper, bystanders: 0 })
    }

    fn meter(&self) -> Meter {
        Meter::start(vec![ProcessId(self.server.process.id())])
    }

    /// Seconds from the next bystander's fault to its page.
    async fn time_a_page(&mut self) -> Result<f64> {
        let cluster = format!("other-{}", self.bystanders);
        self.bystanders += 1;
        let (line, started) = (LogLine::kernel("node-1", now_ms(), LOCKUP), Instant::now());
        self.shipper.deliver(&Request::logs(&cluster, &[line]), TIMEOUT).await?;
        let is_it = |page: &harness::Received| {
            page.firing_alerts().iter().any(|alert| alert["labels"]["cluster"] == cluster)
        };
        let page =
            eventually("the page", async || self.on_call.received().into_iter().rfind(is_it)).await;
        Ok((page.at - started).as_secs_f64())
    }

    /// Times pages until `work` is done, while there are bystanders left of this many.
    async fn time_pages_during(
        &mut self,
        most: usize,
        work: impl Future<Output = ()>,
    ) -> Result<Vec<f64>> {
        let mut waits = Vec::new();
        let timing = async {
            for _ in 0..most {
                waits.push(self.time_a_page().await?);
                tokio::time::sleep(BYSTANDER_INTERVAL).await;
            }
            std::future::pending::<Result<()>>().await
        };
        tokio::select! {
            () = work => {}
            failed = timing => failed?,
        }
        Ok(waits)
    }
}

struct Storm {
    intake: f64,
    resolving: f64,
    waits: Vec<f64>,
}

async fn storm(nodes: usize) -> Result<Storm> {
    let mut rig = Rig::start().await?;
    let (api, shipper) = (rig.server.api.clone(), Shipper::new(&rig.server.ingest_url, "")?);
    let lines: Vec<_> =
        (0..nodes).map(|at| LogLine::kernel(&format!("node-{at:05}"), now_ms(), XID_79)).collect();
    let has = async |query: &str| {
        let page = api.get(&format!("/api/incidents?cluster=storm&limit=1&{query}")).await;
        page["items"][0].is_object()
    };

    let meter = rig.meter();
    let intake = async {
        for lines in lines.chunks(NODES_PER_REQUEST) {
            shipper
                .deliver(&Request::logs("storm", lines), TIMEOUT)
                .await
                .expect("the lines are taken");
        }
        let last = format!("node=node-{:05}", nodes - 1);
        until("the last node's incident", async || has(&last).await).await;
    };
    let mut waits = rig.time_pages_during(BYSTANDERS * 2 / 3, intake).await?;
    tokio::time::sleep(SETTLING).await;
    let intake = meter.seconds();

    let parent = api.items("/api/incidents?cluster=storm&top_level=true").await.remove(0);
    let meter = rig.meter();
    let resolving = async {
        api.post(&format!("/api/incidents/{}/resolve", parent["id"]), json!({})).await;
        assert!(!has("state=unresolved").await, "a member outlived its parent");
    };
    waits.extend(rig.time_pages_during(BYSTANDERS / 3, resolving).await?);
    tokio::time::sleep(SETTLING).await;
    Ok(Storm { intake, resolving: meter.seconds(), waits })
}

/// CPU milliseconds for a page, with so many test faults open and a silence for each.
async fn page_cost(alerts: usize) -> Result<f64> {
    let mut rig = Rig::start().await?;
    let api = rig.server.api.clone();
    for at in 0..alerts {
        let silence =
            json!({"matchers": ["cluster=storm", format!("node=muted-{at}")], "duration": "1h"});
        api.post("/api/silences", silence).await;
    }
    for at in 0..alerts {
        api.post("/api/clusters/storm/test-fault", json!({"node": format!("muted-{at}")})).await;
    }
    rig.time_a_page().await?;
    let (meter, pages) = (rig.meter(), BYSTANDERS - 1);
    for _ in 0..pages {
        rig.time_a_page().await?;
    }
    Ok(meter.seconds() * 1e3 / pages as f64)
}
