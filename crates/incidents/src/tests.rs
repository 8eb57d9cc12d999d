use db::testing::on_both_databases;
use db::{Db, Error, outbox};
use faults::{Action, OperatorAction, Triage};
use model::time::{HOUR_MS, now_ms};
use model::wire::{FaultSignals, KernelLine};
use model::{AlertState, Cluster, PageRequest, Scope};
use tenants::testing::{add_cluster, clusters};

use super::triage_state::Position;
use super::*;

/// An Xid on a GPU that the kernel names, committed as the service does.
async fn fault(db: &Db, cluster: &Cluster, node: &str, uuid: &str, code: u32, hours_ago: i64) {
    let text =
        format!("NVRM: GPU at PCI:0000:3b:00: GPU-{uuid}\nNVRM: Xid (PCI:0000:3b:00): {code}, \0");
    let time_ns = (now_ms() - hours_ago * HOUR_MS) * 1_000_000;
    let line = KernelLine { node: node.into(), time_ns, text, ..Default::default() };
    let mut triage = Triage::default();
    triage.observe(&FaultSignals {
        kernel_lines: vec![line],
        received_ms: now_ms(),
        ..Default::default()
    });
    let mut tx = db.begin().await.unwrap();
    let mut incident_tx = IncidentTx::new(&mut tx, Some(cluster), now_ms()).await.unwrap();
    let changes = triage.evaluate(now_ms());
    incident_tx.apply(changes.clone()).await.unwrap();
    incident_tx.apply(changes).await.unwrap();
    let document = triage.begin_checkpoint(now_ms()).unwrap();
    for node in triage.save_changed(now_ms()).unwrap() {
        crate::triage_state::save_node(&mut tx, cluster.key, node).await.unwrap();
    }
    crate::triage_state::save_checkpoint(&mut tx, cluster.key, Position::default(), document)
        .await
        .unwrap();
    tx.commit().await.unwrap();
}

#[tokio::test]
async fn a_gpus_history_follows_it_but_counts_only_within_a_customer_and_outlives_a_purge() {
    on_both_databases(async |db| {
        let zeta = add_cluster(&db, "zeta-1", "zeta").await;
        let (first, second) =
            (add_cluster(&db, "acme-1", "acme").await, add_cluster(&db, "acme-2", "acme").await);
        fault(&db, &zeta, "zeta-node", "a1", 48, 3).await;
        fault(&db, &first, "n1", "a1", 48, 2).await;
        fault(&db, &second, "n2", "a1", 48, 1).await;

        let all = clusters(&db, &Scope::Fleet).await;
        let acme = clusters(&db, &Scope::Customer(first.customer.id.clone())).await;
        let history = crate::history::of_gpu(&db, &all, "GPU-a1").await.unwrap();
        let actions: Vec<_> = history.faults.iter().map(|fault| fault.action).collect();
        assert_eq!(actions, [Action::ResetGpu, Action::ResetGpu, Action::Inspect]);
        assert_eq!(crate::history::of_gpu(&db, &acme, "GPU-a1").await.unwrap().placements.len(), 2);
        let export = crate::history::export(&db, &all, 3, now_ms()).await.unwrap();
        assert!(
            export.other_incidents.len() == 1
                && !serde_json::to_string(&export).unwrap().contains("zeta")
        );
        assert_eq!(
            crate::history::top_offenders(&db, &all, 30, 1, now_ms()).await.unwrap().gpus[0]
                .critical,
            3
        );

        let mut tx = db.begin().await.unwrap();
        crate::history::purge_cluster(&mut tx, zeta.key).await.unwrap();
        tx.commit().await.unwrap();
        let history = crate::history::of_gpu(&db, &all, "GPU-a1").await.unwrap();
        assert_eq!((history.placements.len(), history.faults.len()), (3, 3));
        assert!(!serde_json::to_string(&history).unwrap().contains("zeta"));
        assert_eq!(crate::inventory::nodes(&db, &all, now_ms()).await.unwrap().len(), 2);
        assert!(crate::triage_state::load(&db, zeta.key).await.unwrap().nodes.is_empty());
        assert!(matches!(crate::get(&db, &all, 1).await, Err(Error::NotFound(_))));
    })
    .await;
}

#[tokio::test]
async fn lists_page_in_either_order_and_each_change_is_announced_once() {
    on_both_databases(async |db| {
        let cluster = add_cluster(&db, "acme-1", "acme").await;
        for (node, code, hours_ago) in [("n1", 48, 3), ("n2\0", 13, 1), ("n3", 63, 2)] {
            fault(&db, &cluster, node, &code.to_string(), code, hours_ago).await;
        }
        let all = clusters(&db, &Scope::Fleet).await;
        let ids = async |filter: IncidentFilter| {
            let (mut ids, mut request) = (Vec::new(), PageRequest { limit: Some(1), cursor: None });
            loop {
                let page = crate::list(&db, &all, &filter, &request).await.unwrap();
                ids.extend(page.items.iter().map(|incident| incident.id));
                let Some(next) = page.next else { break ids };
                request.cursor = Some(next);
            }
        };
        assert_eq!(ids(IncidentFilter::default()).await, [2, 3, 1]);
        assert_eq!(
            ids(IncidentFilter { order: Some(Order::Blocked), ..Default::default() }).await,
            [1, 3, 2]
        );

        for step in [
            OperatorAction::Acknowledge,
            OperatorAction::Acknowledge,
            OperatorAction::Note("seen".into()),
            OperatorAction::Resolve(None),
        ] {
            crate::apply_action(&db, "ada", &all, 1, step, &Default::default()).await.unwrap();
        }
        assert_eq!(
            ids(IncidentFilter { state: Some(StateFilter::Unresolved), ..Default::default() })
                .await,
            [2, 3]
        );
        let alerts = Vec::from_iter(
            outbox::waiting(&db, 10)
                .await
                .unwrap()
                .into_iter()
                .map(|(id, alert)| (id, alert.unwrap())),
        );
        let alerts: Vec<_> =
            alerts.iter().map(|(_, alert)| (alert.incident.unwrap(), alert.state)).collect();
        use AlertState::{Acknowledged, Firing, Resolved};
        assert_eq!(alerts, [(1, Firing), (3, Firing), (1, Acknowledged), (1, Resolved)]);
        assert_eq!(crate::overrides::resolutions(&db, -1, now_ms()).await.unwrap().len(), 1);

        crate::apply_action(
            &db,
            "ada",
            &all,
            2,
            OperatorAction::Resolve(None),
            &Default::default(),
        )
        .await
        .unwrap();
        crate::prune(&db, now_ms() + 100 * 24 * HOUR_MS).await.unwrap();
        assert_eq!(ids(IncidentFilter::default()).await, [3, 1]);
    })
    .await;
}
