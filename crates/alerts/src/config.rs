//! Applies a file of routes, receivers and maintenance windows: all of it, or none.

use alert_routing::{Config, ListedReceiver, Receiver, Routing};
use db::apply::{Applied, ApplyOptions, Change};
use db::{Db, Error, Precondition, Result, Tx};
use model::{CLUSTER_LABEL, Fleet, Labels};

use crate::routing_table::{load, load_receivers};
use crate::{maintenance_windows, receivers};

pub async fn routing(db: &Db) -> Result<Routing> {
    load(db.pool()).await
}

/// `config` has been read over `base`, the routing as the caller found it. The precondition is on that.
pub async fn apply(
    db: &Db,
    actor: &str,
    (config, base): (Config, &Routing),
    fleet: &Fleet,
    precondition: &Precondition,
    options: ApplyOptions,
) -> Result<Applied> {
    let mut tx = crate::revision::begin_change(db).await?;
    let old = load(&mut *tx).await?;
    precondition.check("the routing", Some(&old))?;
    if old != *base && old != config.routing {
        return Err(Error::Conflict(
            "the routing was changed at the same moment: apply the file again".into(),
        ));
    }
    let mut applied = Applied { warnings: config.warnings, ..Applied::default() };
    let new = config.routing;
    if let Some(listed) = config.receivers {
        apply_receivers(&mut tx, actor, listed, &new, options.prune, &mut applied).await?;
    }
    let of_windows =
        Vec::from_iter(config.windows.iter().flatten().map(|window| window.matchers.clone()));
    if let Some(listed) = config.windows {
        maintenance_windows::apply(&mut tx, actor, listed, options.prune, &mut applied).await?;
    }
    let known = load_receivers(&mut *tx).await?;
    check(&new, &known).map_err(Error::Invalid)?;
    let [before, after] = [&old, &new].map(serde_json::to_string_pretty);
    if let Some(change) = Change::of_text("the", "routes", Some(&before?), Some(&after?)) {
        let sql = "INSERT INTO routing VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET document = excluded.document";
        sqlx::query(sql).bind(serde_json::to_string(&new)?).execute(&mut *tx).await?;
        tx.audit(actor, "routes.update", "routes", &new).await?;
        applied.changes.push(change);
    }
    let exists = |label: &str, id: &str| match label {
        CLUSTER_LABEL => fleet.cluster(id).is_some(),
        _ => fleet.customers().any(|customer| customer.id.as_str() == id),
    };
    let of_rules =
        new.inhibit_rules.iter().flat_map(|rule| [&rule.source_matchers, &rule.target_matchers]);
    let of_receivers =
        known.iter().filter(|known| !known.self_service).map(|known| &known.matchers);
    let all = new.matchers().chain(of_rules).chain(of_receivers).chain(&of_windows);
    applied.warnings.extend(all.flat_map(|matchers| matchers.unknown_names(exists)));
    let receivers = known.into_iter().map(|receiver| (receiver.name.clone(), receiver)).collect();
    let policy = alert_routing::RoutingPolicy { receivers, routing: new, ..Default::default() };
    let labels = Labels::new([("alertname", "Incident"), ("severity", "critical")]);
    if policy.receivers_of(labels, true, fleet, None).is_empty() {
        applied.warnings.push(
            "with these routes, a GPU fault pages nobody unless a route or a receiver names its other labels: \
             add a route for alertname=\"Incident\""
                .into(),
        );
    }
    tx.finish_apply(options, applied).await
}

async fn apply_receivers(
    tx: &mut Tx,
    actor: &str,
    listed: Vec<ListedReceiver>,
    routing: &Routing,
    prune: bool,
    applied: &mut Applied,
) -> Result<()> {
    let mut stored = load_receivers(&mut **tx).await?;
    for ListedReceiver { receiver: mut new, keeps_secrets } in listed {
        let old = stored.extract_if(.., |old| old.name == new.name).next();
        if old.iter().chain([&new]).any(|receiver| receiver.self_service) {
            return Err(Error::Invalid(format!(
                "receiver {} is its customer's to manage",
                new.name
            )));
        }
        if let Some(old) = old.as_ref().filter(|old| old.kind == new.kind) {
            new.secret = new.secret.or(old.secret.clone());
            if keeps_secrets {
                receivers::keep_secrets(&mut new, old);
            }
        }
        new.check().map_err(|cause| Error::Invalid(format!("receiver {}: {cause}", new.name)))?;
        if let Some(change) = describe(old.as_ref(), &new)? {
            receivers::save(tx, actor, old.as_ref(), &new).await?;
            applied.changes.push(change);
        }
    }
    let is_named =
        |name: &String| routing.receivers.iter().any(|group| group.members.contains(name));
    for old in stored.iter().filter(|old| !old.self_service && !is_named(&old.name)) {
        let is_unused = prune && !routing.receivers().any(|used| used == old.name);
        if is_unused
            && old.routing_key.is_some()
            && !receivers::alerts_at(tx, &old.name).await?.is_empty()
        {
            let name = &old.name;
            applied.warnings.push(format!("receiver {name} is kept until it has resolved what is open in PagerDuty: apply again then"));
        } else if is_unused {
            receivers::remove(tx, actor, old).await?;
            applied.changes.extend(Change::of_fields("receiver", &old.name, Some(&()), None)?);
        } else {
            applied.unlisted.push(format!("receiver {}", old.name));
        }
    }
    Ok(())
}

/// Says that a secret changes, and not how.
fn describe(old: Option<&Receiver>, new: &Receiver) -> Result<Option<Change>> {
    let (before, after) = (old.map(Receiver::view), new.view());
    let Some(old) = old else {
        return Change::of_fields("receiver", &new.name, None, Some(&after));
    };
    let secrets = [
        ("url", old.url != new.url),
        ("secret", old.secret != new.secret),
        ("routing_key", old.routing_key != new.routing_key),
        ("bearer_token", old.bearer_token != new.bearer_token),
    ];
    let secrets = Vec::from_iter(
        secrets.iter().filter(|(_, differs)| *differs).map(|(name, _)| format!("{name}: changed")),
    );
    let mut change = Change::of_fields("receiver", &new.name, before.as_ref(), Some(&after))?;
    if !secrets.is_empty() {
        let (action, kind, name) = ("update".into(), "receiver".into(), new.name.clone());
        change.get_or_insert(Change { action, kind, name, diff: Vec::new() }).diff.extend(secrets);
    }
    Ok(change)
}

fn check(routing: &Routing, known: &[Receiver]) -> std::result::Result<(), String> {
    let routable =
        || known.iter().filter(|known| known.heartbeat().is_none() && !known.self_service);
    routing.check(|name| routable().any(|known| known.name == name))?;
    let is_root = |receiver: &Receiver| routing.root_receivers().any(|name| name == receiver.name);
    if let Some(narrow) =
        known.iter().find(|receiver| receiver.customer.is_some() && is_root(receiver))
    {
        return Err(format!(
            "receiver {} takes one customer's alerts, so the root route would drop all others: give it a route of its own",
            narrow.name
        ));
    }
    known.iter().try_for_each(|receiver| receiver.check_templates(routing))
}
