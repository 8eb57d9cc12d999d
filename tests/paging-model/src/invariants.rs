//! What must hold after every step.

use alert_routing::ACKNOWLEDGED_BY;
use faults::{Incident, IncidentState, Severity};
use model::time::MINUTE_MS;
use model::{AlertState, CLUSTER_LABEL, CUSTOMER_LABEL, ClusterState};

use crate::node::FaultKind;
use crate::pager::Pager;
use crate::world::{Site, World, time_to_notice_ms};

/// A scraper's clock that is set back looks like a backlog until it has kept its distance for a while.
const CLOCK_SETTLES_MS: i64 = 4 * MINUTE_MS;

/// How often each case was met, which shows that the sequences reach it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Checked {
    pub faults: u64,
    pub delivered: u64,
    pub muted: u64,
    pub undelivered: u64,
    pub sent_to_customers: u64,
}

impl Checked {
    pub fn add(&mut self, more: Self) {
        self.faults += more.faults;
        self.delivered += more.delivered;
        self.muted += more.muted;
        self.undelivered += more.undelivered;
        self.sent_to_customers += more.sent_to_customers;
    }
}

pub fn check(World { sites, pager, now_ms, checked, .. }: &mut World) -> Result<(), String> {
    for site in &*sites {
        let mut open = site.triage.incidents();
        open.retain(|incident| incident.state != IncidentState::Resolved);
        every_fault_has_an_incident(site, &open, *now_ms, checked)?;
        for incident in open.iter().filter(|it| it.verdict.severity == Severity::Critical) {
            is_accounted_for(incident, &open, pager, checked).map_err(|why| {
                format!("incident {} {why}: {}", incident.id, incident.verdict.summary)
            })?;
        }
        mutes_hold(site, &open, pager, *now_ms)?;
    }
    customers_hear_only_their_own(pager, checked)
}

fn every_fault_has_an_incident(
    site: &Site,
    open: &[&Incident],
    now_ms: i64,
    checked: &mut Checked,
) -> Result<(), String> {
    for node in &site.nodes {
        let is_of_node = |Incident { verdict, .. }: &&Incident| {
            verdict.severity == Severity::Critical
                && verdict.node.iter().chain(&verdict.nodes).any(|name| *name == node.name)
        };
        for fault in node.faults.iter().filter(|fault| fault.due_ms.is_some_and(|ms| ms <= now_ms))
        {
            // Only the scraper's clock can show that the node's own is behind.
            let needs_scraper =
                !matches!(fault.kind, FaultKind::Line(_)) || node.clock_ms < -MINUTE_MS;
            // A node that died too soon shows no more of its port.
            // Nor of its counter, whose last samples look like a backlog if the scraper's clock has just gone back.
            let looks_late = fault.kind == FaultKind::Ecc
                && (site.scraper_set_ms..site.scraper_set_ms + CLOCK_SETTLES_MS)
                    .contains(&fault.began_ms);
            let is_hidden =
                (fault.kind == FaultKind::PortDown || looks_late) && node.has(FaultKind::Dead);
            if is_hidden
                || needs_scraper
                    && now_ms
                        < site.scraper_set_ms + CLOCK_SETTLES_MS + time_to_notice_ms(fault.kind)
            {
                continue;
            }
            checked.faults += 1;
            if !open.iter().any(is_of_node) {
                let all = site
                    .triage
                    .incidents()
                    .into_iter()
                    .filter(|it| it.verdict.node.as_ref() == Some(&node.name));
                let all: Vec<_> = all
                    .map(|it| {
                        (
                            &it.verdict.rule,
                            it.verdict.severity,
                            it.verdict.first_seen_at,
                            it.verdict.last_seen_at,
                            &it.resolution,
                        )
                    })
                    .collect();
                return Err(format!(
                    "{} has {:?}, and no open critical incident: {all:?}",
                    node.name, fault.kind
                ));
            }
        }
    }
    Ok(())
}

/// It is in the queue, and has reached a receiver, is muted for a visible cause, or is shown as still being tried.
fn is_accounted_for(
    incident: &Incident,
    open: &[&Incident],
    pager: &Pager,
    checked: &mut Checked,
) -> Result<(), &'static str> {
    if incident.parent.is_some_and(|id| open.iter().all(|parent| parent.id != id)) {
        return Err("is hidden under a resolved parent");
    }
    let alert_of =
        |id| pager.stored.get(&format!("incident/{id}")).filter(|tracked| !tracked.is_resolved());
    let tracked =
        alert_of(incident.id).or_else(|| alert_of(incident.parent?)).ok_or("has no alert")?;
    let key = &tracked.alert.key;
    let waiting = || {
        let pages =
            pager.queue.iter().map(|queued| &queued.notification).filter(|it| it.reason.pages());
        pages.filter(|page| page.alerts.iter().any(|alert| alert.key == *key))
    };
    let is_tried = |receiver: &Option<String>| match receiver {
        Some(name) => waiting().any(|page| page.receiver == *name),
        None => !pager.policy.receivers.contains_key("spare"),
    };
    if tracked.alert.state == AlertState::Acknowledged
        || pager.paged.contains(&(key.clone(), tracked.alert.page))
    {
        checked.delivered += 1;
    } else if tracked.muted_by.is_some() {
        checked.muted += 1;
    } else if tracked.undelivered.iter().any(|failure| is_tried(&failure.receiver)) {
        checked.undelivered += 1;
    } else if waiting().all(|page| !pager.queued.contains(page)) && !pager.is_gathering(key) {
        return Err("has reached nobody, and nothing says so");
    }
    Ok(())
}

fn mutes_hold(site: &Site, open: &[&Incident], pager: &Pager, now_ms: i64) -> Result<(), String> {
    let is_silenced = |node: &String| {
        pager
            .policy
            .silences
            .iter()
            .any(|silence| silence.owner == *node && silence.is_active(now_ms))
    };
    let pages = pager.queued.iter().filter(|notification| notification.reason.pages());
    for alert in
        pages.flat_map(|page| &page.alerts).filter(|alert| alert.state == AlertState::Firing)
    {
        if alert.labels.get(CLUSTER_LABEL) == Some(site.cluster.id().as_str())
            && site.cluster.spec.state != ClusterState::Live
        {
            return Err(format!(
                "{} pages while its cluster is {}",
                alert.key, site.cluster.spec.state
            ));
        }
        let Some(Incident { verdict, .. }) = open.iter().find(|it| Some(it.id) == alert.incident)
        else {
            continue;
        };
        if verdict.node.iter().chain(&verdict.nodes).all(is_silenced) {
            return Err(format!("{} pages though all its nodes are silenced", alert.key));
        }
    }
    Ok(())
}

fn customers_hear_only_their_own(pager: &Pager, checked: &mut Checked) -> Result<(), String> {
    for (receiver, notification) in &pager.arrived {
        let own = receiver.customer.as_ref().map(|id| id.as_str());
        let Some(customer) = own.or((receiver.name == "zeta").then_some("zeta")) else { continue };
        checked.sent_to_customers += 1;
        for alert in &notification.alerts {
            // What was queued while a receiver was still staff's may name who acknowledged it.
            let names_staff =
                alert.annotations.contains_key(ACKNOWLEDGED_BY) && receiver.name != "on-call";
            if alert.labels.get(CUSTOMER_LABEL) != Some(customer)
                || alert.incident.is_none()
                || names_staff
            {
                return Err(format!(
                    "{customer}'s receiver {} got {} {}",
                    receiver.name, alert.key, alert.labels
                ));
            }
        }
    }
    Ok(())
}
