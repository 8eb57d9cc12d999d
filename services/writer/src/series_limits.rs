//! Alerts when a customer nears its limit of active series, and when it reaches it.

use std::collections::BTreeSet;
use std::time::Duration;

use db::Lease;
use model::time::{MINUTE_MS, Time, day_of, now_ms};
use model::{Alert, AlertState, CUSTOMER_LABEL, ClusterSet, ClusterState, Customer, Labels, Scope};
use quotas::ActiveSeries;
use quotas::series_alerts::{self, SeriesAlert};
use telemetry_store::{CountRequest, Largest, ReadLimits};
use tenants::Tenants;

use crate::Maintenance;

const CHECK_INTERVAL: Duration = Duration::from_secs(3);
const RECOUNT_MS: i64 = 15 * MINUTE_MS;
const METRICS_NAMED: usize = 3;

struct Level {
    name: &'static str,
    severity: &'static str,
    /// In percent of the limit. The gap keeps an estimate that wavers from paging again and again.
    fires_at: u64,
    resolves_below: u64,
    what: &'static str,
}

const LEVELS: [Level; 2] = [
    Level {
        name: "ActiveSeriesNearLimit",
        severity: "warning",
        fires_at: 80,
        resolves_below: 75,
        what: "is near",
    },
    Level {
        name: "ActiveSeriesLimitReached",
        severity: "critical",
        fires_at: 100,
        resolves_below: 95,
        what: "has reached",
    },
];

impl Level {
    fn holds(&self, active: u64, customer: &Customer, is_firing: bool) -> bool {
        let percent = if is_firing { self.resolves_below } else { self.fires_at };
        u128::from(active) * 100
            >= u128::from(customer.limits.active_series.get()) * u128::from(percent)
    }

    fn alert(&self, customer: &Customer, active: u64, metrics: &str, starts_at: Time) -> Alert {
        let (id, limit) = (&customer.id, customer.limits.active_series);
        let description = format!(
            "About {active} series are active, and at the limit new ones are refused. {metrics}"
        );
        let next_step = format!(
            "Drop series with metric_relabel_configs, or run `fleetwatch customer set-limit {id} active_series N`."
        );
        let annotations = [
            ("summary", format!("{id} {} its limit of {limit} active series", self.what)),
            ("description", description.trim_end().to_owned()),
            ("next_step", next_step),
        ];
        Alert {
            key: format!("series-limit/{id}/{}/{}", self.name, starts_at.0),
            state: AlertState::Firing,
            labels: Labels::new([
                ("alertname", self.name),
                ("severity", self.severity),
                (CUSTOMER_LABEL, id.as_str()),
            ]),
            annotations: annotations.map(|(name, text)| (name.to_owned(), text)).into(),
            starts_at,
            ends_at: None,
            urgent: false,
            page: 1,
            incident: None,
            path: format!("/reports/cardinality?customer={id}"),
            staff_only: false,
            self_service: false,
            members: Vec::new(),
        }
    }
}

impl Maintenance {
    pub(crate) async fn watch_series_limits(&self, lease: &Lease) -> db::Result<()> {
        let (tenants, series) = (Tenants::load(&self.db).await?, ActiveSeries::default());
        let mut seen_before = BTreeSet::new();
        loop {
            let (fleet, counts) =
                (tenants.fleet().await?, series.counts(&self.db, now_ms()).await?);
            let (firing, mut seen) = (series_alerts::firing(&self.db).await?, BTreeSet::new());
            for customer in fleet.customers() {
                let clusters = fleet.within(&Scope::Customer(customer.id.clone()));
                let may_page = clusters.iter().any(|it| it.spec.state == ClusterState::Live);
                let (active, mut counted) = (counts.get(&customer.id).map_or(0, |it| *it), None);
                for level in &LEVELS {
                    let old = firing
                        .iter()
                        .find(|it| it.customer == customer.id && it.name == level.name);
                    if !may_page || !level.holds(active, customer, old.is_some()) {
                        let Some(old) = old else { continue };
                        let mut tx = self.db.begin_under(lease, now_ms()).await?;
                        series_alerts::resolve(&mut tx, old, now_ms()).await?;
                        tx.commit().await?;
                        continue;
                    }
                    let key = (customer.id.clone(), level.name);
                    // By the second look, the heads have the series that the gateways counted.
                    let is_due = old.map_or(seen_before.contains(&key), |old| {
                        let life_ms = if old.metrics.is_empty() { MINUTE_MS } else { RECOUNT_MS };
                        now_ms() - old.counted_ms >= life_ms
                    });
                    seen.insert(key);
                    if !is_due {
                        continue;
                    }
                    let metrics = match &counted {
                        Some(metrics) => metrics,
                        None => &*counted.insert(self.name_metrics(&clusters).await),
                    };
                    let starts_at = old.map_or(Time(now_ms()), |old| old.alert.starts_at);
                    let record = SeriesAlert {
                        customer: customer.id.clone(),
                        name: level.name.to_owned(),
                        metrics: String::clone(metrics),
                        counted_ms: now_ms(),
                        alert: level.alert(customer, active, metrics, starts_at),
                    };
                    let mut tx = self.db.begin_under(lease, now_ms()).await?;
                    series_alerts::fire(&mut tx, &record).await?;
                    tx.commit().await?;
                }
            }
            seen_before = seen;
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }

    /// Empty if the store fails, which must not hold back the alert.
    async fn name_metrics(&self, clusters: &ClusterSet) -> String {
        let (today, limits) = (day_of(now_ms()), ReadLimits::default());
        let [today, before] =
            [today, today - 1].map(|day| CountRequest { day, ..Default::default() });
        let counts = tokio::try_join!(
            self.store.count_series(clusters, &today, &limits),
            self.store.count_series(clusters, &before, &limits)
        );
        let Ok((today, before)) =
            counts.inspect_err(|error| tracing::warn!(%error, "cannot count a customer's series"))
        else {
            return String::new();
        };
        let growth = (today.metrics.iter())
            .map(|(name, series)| (name, series.saturating_sub(before.of_metric(name))))
            .filter(|(_, more)| *more > 0);
        let lists = [
            ("Most series today", "", today.largest_metrics(METRICS_NAMED)),
            ("Grown most since yesterday", "+", Largest::of(growth, METRICS_NAMED)),
        ];
        let sentences = lists.iter().filter_map(|(title, sign, largest)| {
            let items = largest.iter().map(|(name, count)| {
                format!("{} ({sign}{count})", format!("{name:.100}").escape_debug())
            });
            let items = Vec::from_iter(items).join(", ");
            (!items.is_empty()).then(|| format!("{title}: {items}."))
        });
        Vec::from_iter(sentences).join(" ")
    }
}
