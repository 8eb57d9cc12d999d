//! A change to the fleet, checked as a whole before any of it is saved.

use std::collections::{BTreeMap, BTreeSet};

use db::apply::Change;
use db::{Db, Error, Result, Tx};
use model::{ClusterId, ClusterSpec, ClusterState, Customer, CustomerId, Fleet};
use serde::Serialize;

use crate::fleet::{FLEET_REVISION, load, save_cluster, save_customer};

pub(crate) struct FleetTx {
    pub tx: Tx,
    fleet: Fleet,
    customers: BTreeMap<CustomerId, Customer>,
    clusters: BTreeMap<ClusterId, ClusterSpec>,
    /// Whether a shorter retention, which deletes stored records, has been confirmed.
    pub may_shorten_retention: bool,
}

impl FleetTx {
    pub async fn begin(db: &Db) -> Result<Self> {
        let mut tx = db.begin().await?;
        // Also makes concurrent changes take turns, so that two cannot each add half of an overlap.
        tx.next_id(FLEET_REVISION).await?;
        let fleet = load(&mut tx).await?;
        Ok(Self {
            tx,
            fleet,
            customers: BTreeMap::new(),
            clusters: BTreeMap::new(),
            may_shorten_retention: false,
        })
    }

    /// The fleet before the change.
    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    pub fn put_customer(&mut self, customer: Customer) -> Result<()> {
        for name in customer.severities.keys() {
            faults::check_override(name).map_err(Error::Invalid)?;
        }
        if customer.availability_target.is_some_and(|percent| !(50.0..100.0).contains(&percent)) {
            return Err(Error::Invalid(
                "an availability target is a percentage from 50 to under 100, such as 99.5".into(),
            ));
        }
        match self.customers.insert(customer.id.clone(), customer) {
            Some(twice) => Err(Error::Invalid(format!("customer {} is listed twice", twice.id))),
            None => Ok(()),
        }
    }

    pub fn put_cluster(&mut self, mut spec: ClusterSpec) -> Result<()> {
        spec.check_labels().map_err(Error::Invalid)?;
        let owner = self.fleet.cluster(spec.id.as_str()).map(|cluster| &cluster.customer.id);
        let customer =
            spec.customer.take().or(owner.cloned()).unwrap_or_else(|| spec.id.clone().into());
        if let Some(owner) = owner.filter(|owner| **owner != customer) {
            return Err(Error::Conflict(format!(
                "cluster {} belongs to {owner} and cannot move to {customer} with its data: register it under a new id",
                spec.id
            )));
        }
        if self.fleet.customer(&customer).is_none() {
            self.customers
                .entry(customer.clone())
                .or_insert_with(|| Customer::new(customer.clone()));
        }
        spec.customer = Some(customer);
        let mut seen = BTreeSet::new();
        spec.allow.retain(|range| seen.insert(*range));
        match self.clusters.insert(spec.id.clone(), spec) {
            Some(twice) => Err(Error::Invalid(format!("cluster {} is listed twice", twice.id))),
            None => Ok(()),
        }
    }

    fn old_spec(&self, id: &ClusterId) -> Option<&ClusterSpec> {
        self.fleet.cluster(id.as_str()).map(|cluster| &cluster.spec)
    }

    pub fn has_changes(&self) -> bool {
        self.clusters.values().any(|spec| self.old_spec(&spec.id) != Some(spec))
    }

    fn check_overlaps(&self) -> Result<()> {
        let untouched = self
            .fleet
            .clusters()
            .map(|cluster| &cluster.spec)
            .filter(|spec| !self.clusters.contains_key(&spec.id));
        let specs = untouched
            .map(|spec| (spec, false))
            .chain(self.clusters.values().map(|spec| (spec, true)));
        let mut ranges: Vec<_> = specs
            .flat_map(|(spec, changed)| spec.allow.iter().map(move |range| (range, spec, changed)))
            .collect();
        // In this order, the ranges within one come straight after it.
        ranges.sort_by_key(|(range, ..)| *range);
        for (at, (range, spec, changed)) in ranges.iter().enumerate() {
            let within = ranges[at + 1..].iter().take_while(|(next, ..)| range.overlaps(next));
            for (_, other, other_changed) in within {
                if *changed {
                    check_overlap(spec, other)?;
                } else if *other_changed {
                    check_overlap(other, spec)?;
                }
            }
        }
        Ok(())
    }

    /// What is on its way out stays shut off, and its id stays taken, until it is purged.
    async fn check_not_leaving(&mut self) -> Result<()> {
        for leaving in crate::offboarding::unfinished(&mut self.tx).await? {
            let mut clusters =
                self.clusters.values().filter(|spec| self.old_spec(&spec.id) != Some(spec));
            let mut customers =
                self.customers.values().filter(|new| self.fleet.customer(&new.id) != Some(new));
            if clusters
                .any(|spec| spec.customer.iter().any(|owner| leaving.covers(owner, Some(&spec.id))))
                || customers.any(|customer| leaving.covers(&customer.id, None))
            {
                return Err(leaving.conflict());
            }
        }
        Ok(())
    }

    pub async fn finish(mut self, actor: &str, dry_run: bool) -> Result<Vec<Change>> {
        self.check_not_leaving().await?;
        let (tx, changes) = self.save(actor).await?;
        if !dry_run && !changes.is_empty() {
            tx.commit().await?;
        }
        Ok(changes)
    }

    /// Leaves the commit to the caller.
    pub async fn save(mut self, actor: &str) -> Result<(Tx, Vec<Change>)> {
        self.check_overlaps()?;
        let mut changes = Vec::new();
        for (id, customer) in &self.customers {
            let before = self.fleet.customer(id);
            if before != Some(customer) {
                changes.extend(
                    record(&mut self.tx, actor, ("customer", id.as_str()), before, customer)
                        .await?,
                );
                save_customer(&mut self.tx, customer).await?;
                for signal in before
                    .iter()
                    .flat_map(|before| customer.retention.shorter_than(&before.retention))
                {
                    if !self.may_shorten_retention {
                        return Err(Error::Conflict(format!(
                            "this would shorten the retention of {id}'s {signal}, and delete what is older: \
                             run `fleetwatch customer set-retention {id} {signal} {}` first",
                            customer.retention.days(signal)
                        )));
                    }
                    let agreed = sqlx::query(
                        "INSERT INTO retention_reductions VALUES ($1, $2) ON CONFLICT DO NOTHING",
                    );
                    agreed
                        .bind(id.as_str())
                        .bind(signal.to_string())
                        .execute(&mut *self.tx)
                        .await?;
                }
            }
        }
        for (id, spec) in &self.clusters {
            if self.old_spec(id) != Some(spec) {
                let before = self.old_spec(id).cloned();
                changes.extend(
                    record(&mut self.tx, actor, ("cluster", id.as_str()), before.as_ref(), spec)
                        .await?,
                );
                let key = self.fleet.cluster(id.as_str()).map(|cluster| cluster.key);
                save_cluster(&mut self.tx, key, spec).await?;
            }
        }
        Ok((self.tx, changes))
    }
}

async fn record<T: Serialize>(
    tx: &mut Tx,
    actor: &str,
    (kind, id): (&str, &str),
    before: Option<&T>,
    after: &T,
) -> Result<Option<Change>> {
    let action = format!("{kind}.{}", if before.is_some() { "update" } else { "create" });
    tx.audit(actor, &action, id, &serde_json::json!({"before": before, "after": after})).await?;
    Change::of_fields(kind, id, before, Some(after))
}

/// Behind a shared address, only a token tells two customers apart.
fn check_overlap(spec: &ClusterSpec, other: &ClusterSpec) -> Result<()> {
    let retired = [spec.state, other.state].contains(&ClusterState::Retired);
    if spec.customer == other.customer || retired || (spec.require_token && other.require_token) {
        return Ok(());
    }
    for range in &spec.allow {
        if let Some(theirs) = other.allow.iter().find(|theirs| theirs.overlaps(range)) {
            return Err(Error::Conflict(format!(
                "{range} of cluster {} overlaps {theirs} of another customer's cluster {}: \
                 narrow the ranges, or set require_token on both",
                spec.id, other.id
            )));
        }
    }
    Ok(())
}
