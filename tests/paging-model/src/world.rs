//! Two customers' clusters, and the random things that happen to them.

use alert_routing::{Receiver, Routing, Silence};
use faults::{InMemoryTriage, OperatorAction};
use model::time::{DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS, Time};
use model::wire::FaultSignals;
use model::{Alert, Cluster, ClusterKey, ClusterSpec, ClusterState, Customer, Fleet};
use serde_json::{Value, json};

use crate::invariants::Checked;
use crate::node::{Fault, FaultKind, Node};
use crate::pager::Pager;

const START_MS: i64 = 20_000 * DAY_MS;
const STEP_MS: i64 = 30 * SECOND_MS;
const LINES: [&str; 3] = [
    "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.",
    "NVRM: Xid (PCI:0000:3b:00): 95, Uncontained: FBHUB. RST: Yes",
    "watchdog: Watchdog detected hard LOCKUP on cpu 7",
];
const ROUTES: [&str; 5] = [
    "route: {}",
    "route: {receiver: spare}",
    "route: {routes: [{matchers: [severity=critical], receiver: acme}]}",
    "route: {group_by: [customer], routes: [{matchers: [cluster=zeta], receiver: 'null'}]}",
    "route: {escalate: [{after: 5m, receiver: spare}]}",
];

pub struct Site {
    pub cluster: Cluster,
    pub nodes: Vec<Node>,
    pub triage: InMemoryTriage,
    /// Whether it sends `up`, and kube-state-metrics' series.
    sends: [bool; 2],
    /// How far its scraper's clock is ahead.
    scraper_ms: i64,
    /// When that last changed.
    pub scraper_set_ms: i64,
    /// Each with when it arrives, and the faults that it shows.
    in_flight: Vec<(i64, FaultSignals, Vec<usize>)>,
}

pub struct World {
    rng: fastrand::Rng,
    pub now_ms: i64,
    pub sites: [Site; 2],
    pub pager: Pager,
    fleet: Fleet,
    news: Vec<Alert>,
    faults: usize,
    pub log: Vec<String>,
    pub checked: Checked,
}

fn receiver(name: &str, mut settings: Value) -> (String, Receiver) {
    (settings["name"], settings["kind"]) = (json!(name), json!("webhook"));
    (name.to_owned(), serde_json::from_value(settings).expect("a receiver"))
}

/// How long triage may take, from the first sign of a fault.
pub fn time_to_notice_ms(kind: FaultKind) -> i64 {
    match kind {
        FaultKind::Line(_) | FaultKind::Ecc => 0,
        FaultKind::PortDown => 3 * MINUTE_MS,
        FaultKind::Dead => 8 * MINUTE_MS,
    }
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let sites = [(1, "acme", 5), (2, "zeta", 2)].map(|(key, id, nodes)| {
            let spec: ClusterSpec =
                serde_json::from_value(json!({"id": id, "customer": id})).expect("a cluster");
            let cluster = Cluster {
                key: ClusterKey(key),
                customer: Customer::new(spec.id.clone().into()),
                spec,
            };
            let node =
                |at: usize| Node::new(format!("{id}-{at}"), ["leaf-a", "leaf-b"][at / 3], START_MS);
            Site {
                triage: InMemoryTriage::of_cluster(&cluster),
                cluster,
                nodes: (0..nodes).map(node).collect(),
                sends: [rng.bool(), rng.bool()],
                scraper_ms: 0,
                scraper_set_ms: 0,
                in_flight: Vec::new(),
            }
        });
        let mut pager = Pager::default();
        pager.policy.receivers.extend([
            receiver("on-call", json!({"default": true})),
            receiver("spare", json!({})),
            receiver("acme", json!({"customer": "acme"})),
            receiver("zeta", json!({"matchers": ["customer=zeta"]})),
        ]);
        let (fleet, news, log, checked) = Default::default();
        let mut world =
            Self { rng, now_ms: START_MS, sites, pager, fleet, news, faults: 0, log, checked };
        world.update_fleet();
        world
    }

    fn update_fleet(&mut self) {
        let clusters = || self.sites.iter().map(|site| &site.cluster);
        self.fleet = Fleet::new(
            clusters().map(|cluster| cluster.customer.clone()).collect(),
            clusters().cloned().collect(),
            Default::default(),
        );
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn note(&mut self, what: String) {
        self.log.push(format!("{:>5} s  {what}", (self.now_ms - START_MS) / SECOND_MS));
    }

    pub fn step(&mut self) {
        self.now_ms += STEP_MS;
        // Triage needs to have seen a node well to know that it has changed.
        while self.now_ms > START_MS + 2 * STEP_MS && self.rng.u8(..5) < 2 {
            let site = self.pick(&[0, 0, 1]);
            let node = self.rng.usize(..self.sites[site].nodes.len());
            match self.rng.u8(..20) {
                0..6 => self.break_nodes(site, node),
                6..9 => self.mend(site, node),
                9..12 => self.upset_a_clock(site, node),
                12..15 => self.operate(site),
                15..18 => self.edit(site, node),
                _ => self.upset_a_receiver(),
            }
        }
        for site in 0..2 {
            self.scrape(site);
            self.arrive(site);
        }
        self.pager.step(std::mem::take(&mut self.news), &self.fleet, self.now_ms);
    }

    /// One node, or sometimes all of the cluster but for a node to tell that it goes on.
    fn break_nodes(&mut self, site: usize, node: usize) {
        let line = FaultKind::Line(self.pick(&LINES));
        let kind = self.pick(&[line, line, FaultKind::Ecc, FaultKind::PortDown, FaultKind::Dead]);
        let all = 0..self.sites[site].nodes.len();
        for at in if self.rng.u8(..4) == 0 { all } else { node..node + 1 } {
            let (now_ms, id) = (self.now_ms, self.faults);
            let node = &mut self.sites[site].nodes[at];
            // A counter's first sample is history, and a port that was never active has no cable.
            let is_new =
                now_ms < node.down_until_ms + 4 * STEP_MS && !matches!(kind, FaultKind::Line(_));
            let is_lasting = matches!(kind, FaultKind::PortDown | FaultKind::Dead);
            if !node.is_up(now_ms)
                || is_new
                || is_lasting && node.has(kind)
                || kind == FaultKind::Dead && at == 0
            {
                continue;
            }
            self.faults += 1;
            let due_ms = (kind == FaultKind::Dead).then(|| now_ms + time_to_notice_ms(kind));
            node.faults.push(Fault { id, kind, began_ms: now_ms, due_ms });
            node.ecc_errors += f64::from(kind == FaultKind::Ecc);
            let what = format!("{} has {kind:?}", node.name);
            if let FaultKind::Line(text) = kind {
                let kernel_lines = vec![node.line(text, now_ms)];
                self.send(site, FaultSignals { kernel_lines, ..FaultSignals::default() }, vec![id]);
            }
            self.note(what);
        }
    }

    fn mend(&mut self, site: usize, at: usize) {
        let (clock_ms, down_ms) =
            (self.pick(&[0, 0, 8 * HOUR_MS, -40 * MINUTE_MS]), self.pick(&[1, 2, 6]) * STEP_MS);
        let node = &mut self.sites[site].nodes[at];
        let what = if node.has(FaultKind::PortDown) && self.rng.bool() {
            node.faults.retain(|fault| fault.kind != FaultKind::PortDown);
            format!("{}'s port is up", node.name)
        } else {
            // The node that keeps its cluster going is never away for long.
            node.reboot(self.now_ms, if at == 0 { STEP_MS } else { down_ms }, clock_ms);
            format!("{} reboots, with its clock {} s ahead", node.name, clock_ms / SECOND_MS)
        };
        self.note(what);
    }

    fn upset_a_clock(&mut self, at: usize, node: usize) {
        let (how, now_ms) = (self.rng.u8(..4), self.now_ms);
        let step_ms = self.pick(&[0, 45 * SECOND_MS, -45 * SECOND_MS]);
        let stray_ms = self.pick(&[40 * MINUTE_MS, 8 * HOUR_MS]);
        let scraper_ms = self.pick(&[0, 30 * MINUTE_MS, -30 * MINUTE_MS]);
        let site = &mut self.sites[at];
        let what = match how {
            0 | 1 => {
                site.nodes[node].clock_ms = step_ms;
                format!("NTP sets {} to {} s ahead", site.nodes[node].name, step_ms / SECOND_MS)
            }
            2 if site.nodes[node].faults.is_empty() => {
                let series = site.nodes[node].scrape(site.sends, true, now_ms, now_ms + stray_ms);
                let what = format!(
                    "one scrape of {} is stamped {} s ahead",
                    site.nodes[node].name,
                    stray_ms / SECOND_MS
                );
                site.in_flight.push((
                    now_ms,
                    FaultSignals { series, ..FaultSignals::default() },
                    Vec::new(),
                ));
                what
            }
            _ => {
                site.scraper_ms = scraper_ms;
                site.scraper_set_ms = now_ms;
                format!("{}'s scraper is {} s ahead", site.cluster.id(), scraper_ms / SECOND_MS)
            }
        };
        self.note(what);
    }

    fn operate(&mut self, at: usize) {
        let site = &mut self.sites[at];
        let Some(incident) = self.rng.choice(site.triage.incidents()).cloned() else { return };
        let action = match self.rng.u8(..4) {
            0 => OperatorAction::Acknowledge,
            1 => OperatorAction::Reopen,
            _ => OperatorAction::Resolve(None),
        };
        let is_done = site.triage.apply(incident.id, action.clone(), self.now_ms - 1).is_ok();
        if is_done && matches!(action, OperatorAction::Resolve(_)) && incident.resolved_at.is_none()
        {
            let members = site
                .triage
                .incidents()
                .into_iter()
                .filter(|other| other.parent == Some(incident.id));
            let names: Vec<_> = members
                .chain([&incident])
                .flat_map(|it| it.verdict.node.iter().chain(&it.verdict.nodes))
                .collect();
            for node in site.nodes.iter_mut().filter(|node| names.contains(&&node.name)) {
                // A person's word ends what has happened, but not a state that goes on.
                let is_unknown = |fault: &Fault| {
                    fault.due_ms.is_none() && fault.began_ms > incident.verdict.last_seen_at.0
                };
                node.faults.retain(|fault| is_unknown(fault) || time_to_notice_ms(fault.kind) > 0);
                for fault in &mut node.faults {
                    fault.due_ms = fault.due_ms.map(|ms| ms.max(self.now_ms + 5 * MINUTE_MS));
                }
            }
        }
        self.note(format!("{action:?} incident {} ({})", incident.id, incident.verdict.summary));
    }

    fn edit(&mut self, site: usize, node: usize) {
        let (how, routes) = (self.rng.u8(..8), self.pick(&ROUTES));
        let on_call =
            [json!({"default": true}), json!({}), json!({"default": true, "customer": "acme"})];
        let on_call = on_call[self.rng.usize(..3)].clone();
        let state = self.pick(&[
            ClusterState::Live,
            ClusterState::Live,
            ClusterState::Paused,
            ClusterState::Observing,
        ]);
        let (policy, now_ms) = (&mut self.pager.policy, self.now_ms);
        let what = match how {
            0 | 1 => {
                policy.routing = Routing::parse(routes).expect("routes");
                routes.to_owned()
            }
            2 => {
                policy.receivers.extend([receiver("on-call", on_call.clone())]);
                format!("on-call is {on_call}")
            }
            3 if policy.receivers.remove("spare").is_some() => "spare is deleted".to_owned(),
            3 => {
                policy.receivers.extend([receiver("spare", json!({}))]);
                "spare is added".to_owned()
            }
            4 => {
                self.sites[site].cluster.spec.state = state;
                self.update_fleet();
                format!("{} is {state}", self.sites[site].cluster.id())
            }
            5 => {
                let id = self.sites[site].cluster.id();
                let alert = json!({"key": format!("rule/{now_ms}"), "state": "firing", "starts_at": Time(now_ms),
                    "labels": {"alertname": "Internal", "customer": id, "cluster": id}, "annotations": {},
                    "urgent": false, "page": 1, "path": "/", "staff_only": true});
                self.news.push(serde_json::from_value(alert).expect("an alert"));
                format!("a rule of staff's fires in {id}")
            }
            _ => {
                let nodes = &self.sites[site].nodes;
                let silenced = if how == 6 { &nodes[node..=node] } else { nodes };
                policy.silences.extend(silenced.iter().map(|node| Silence {
                    id: 1,
                    matchers: vec![format!("node={}", node.name)].try_into().expect("a matcher"),
                    starts_at: Time(now_ms),
                    ends_at: Time(now_ms + 10 * STEP_MS),
                    owner: node.name.clone(),
                    comment: String::new(),
                    customer: None,
                    updated_at: None,
                }));
                format!("{} nodes are silenced from {}", silenced.len(), silenced[0].name)
            }
        };
        self.note(what);
    }

    fn upset_a_receiver(&mut self) {
        let name = self.pick(&["on-call", "on-call", "spare", "acme"]);
        let status = self.pick(&[400, 401, 403, 404, 503]);
        if self.pager.failing.remove(name).is_none() {
            self.pager.failing.insert(name.to_owned(), status);
        }
        self.note(format!("{name} answers {}", self.pager.failing.get(name).unwrap_or(&200)));
    }

    fn scrape(&mut self, at: usize) {
        let (site, now_ms) = (&self.sites[at], self.now_ms);
        let nodes = site.nodes.iter();
        let series =
            nodes.flat_map(|node| node.scrape(site.sends, false, now_ms, now_ms + site.scraper_ms));
        let signals = FaultSignals { series: series.collect(), ..FaultSignals::default() };
        let faults =
            site.nodes.iter().filter(|node| node.is_up(now_ms)).flat_map(|node| &node.faults);
        let shown =
            faults.filter(|fault| !matches!(fault.kind, FaultKind::Line(_))).map(|fault| fault.id);
        self.send(at, signals, shown.collect());
    }

    /// Some requests are late, and some come twice.
    fn send(&mut self, site: usize, signals: FaultSignals, faults: Vec<usize>) {
        let (fate, late_ms) = (self.rng.u8(..20), self.now_ms + self.rng.i64(1..=3) * STEP_MS);
        if fate < 2 {
            let (how, what) = (
                ["is", "comes again"][fate as usize],
                ["a scrape", "a line"][signals.kernel_lines.len()],
            );
            self.note(format!(
                "{what} of {} {how} {} s late",
                self.sites[site].cluster.id(),
                (late_ms - self.now_ms) / SECOND_MS
            ));
            self.sites[site].in_flight.push((late_ms, signals.clone(), faults.clone()));
        }
        if fate > 0 {
            self.sites[site].in_flight.push((self.now_ms, signals, faults));
        }
    }

    fn arrive(&mut self, at: usize) {
        let (site, now_ms) = (&mut self.sites[at], self.now_ms);
        let is_quiet = site.in_flight.iter().all(|request| request.0 > now_ms);
        for (_, signals, shown) in site.in_flight.extract_if(.., |request| request.0 <= now_ms) {
            site.triage.observe(&FaultSignals { received_ms: now_ms, ..signals });
            site.triage.evaluate(now_ms);
            for node in &mut site.nodes {
                for fault in node.faults.iter_mut().filter(|fault| shown.contains(&fault.id)) {
                    // Ports may take a while to train after a boot.
                    let trained_ms = node.down_until_ms + 11 * MINUTE_MS;
                    let from_ms = if fault.kind == FaultKind::PortDown {
                        trained_ms.max(now_ms)
                    } else {
                        // By then even a late first scrape has come, to compare a counter with.
                        now_ms.max(START_MS + 4 * STEP_MS)
                    };
                    fault.due_ms.get_or_insert(from_ms + time_to_notice_ms(fault.kind));
                }
            }
        }
        if is_quiet {
            site.triage.evaluate(now_ms);
        }
        self.news.extend(site.triage.take_alerts());
    }
}
