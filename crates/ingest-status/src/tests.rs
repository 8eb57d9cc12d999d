use db::testing::on_both_databases;
use model::time::Time;
use model::{ClusterKey, Scope, Signal};
use tenants::testing::add_cluster;

use super::*;

fn report(
    cluster: ClusterKey,
    time_ms: i64,
    reason: RefusalReason,
    claims: &[String],
) -> IngestReport {
    let acceptance = Acceptance {
        last_at: Time(time_ms),
        address: "10.0.0.1".into(),
        records: 5,
        newest_record_at: Time(time_ms - 1),
        skew_ms: (0, 0),
        longest_gap_ms: 0,
    };
    let refused = claims.iter().map(|claim| {
        let address = [203, 0, 113, 9].into();
        let key =
            RefusalKey { cluster, signal: Signal::Logs, reason, address, claim: claim.clone() };
        let message = "from 203.0.113.9\0".into();
        (
            key,
            RefusalCount { requests: 2, records: 3, first_ms: time_ms, last_ms: time_ms, message },
        )
    });
    IngestReport {
        accepted: [((cluster, Signal::Metrics), acceptance)].into(),
        refused: refused.collect(),
    }
}

#[tokio::test]
async fn reports_add_up_are_pruned_and_show_addresses_only_to_staff() {
    on_both_databases(async |db| {
        let cluster = add_cluster(&db, "a-1", "a").await;
        let status = async |scope| crate::of_cluster(&db, &scope, &cluster).await;
        for time_ms in [2000, 1000] {
            let report =
                report(cluster.key, time_ms, RefusalReason::FalseClaim, &["$(reboot)".into()]);
            crate::record(&db, &report).await.unwrap();
        }
        let staff = status(Scope::Fleet).await.unwrap();
        let metrics = staff.accepted[&Signal::Metrics].clone().unwrap();
        assert_eq!(
            (metrics.records, metrics.last_at.0, metrics.newest_record_at.0),
            (10, 2000, 1999)
        );
        assert_eq!(staff.accepted[&Signal::Logs], None);
        assert_eq!(
            crate::acceptances(&db).await.unwrap()[&(cluster.key, Signal::Metrics)],
            metrics
        );
        let [refusal] = &staff.refusals[..] else { panic!("{staff:?}") };
        assert_eq!((refusal.requests, refusal.records), (4, 6));
        assert_eq!(refusal.address.as_deref(), Some("203.0.113.9"));
        assert!(refusal.remedy.ends_with("accept-claim a-1 VALUE`"), "{}", refusal.remedy);

        let own = status(Scope::Customer("a".parse().unwrap())).await.unwrap();
        let own = serde_json::to_string(&own).unwrap();
        assert!(
            own.contains("false_claim") && !own.contains("203.0") && !own.contains("reboot"),
            "{own}"
        );
        assert!(status(Scope::Customer("b".parse().unwrap())).await.is_err());

        let claims: Vec<_> = (0..KEPT_ROWS + 20).map(|number| number.to_string()).collect();
        crate::record(&db, &report(NO_CLUSTER, KEEP_MS, RefusalReason::UnlistedAddress, &claims))
            .await
            .unwrap();
        crate::prune(&db, KEEP_MS + 5000).await.unwrap();
        assert_eq!(crate::unattributed_refusals(&db).await.unwrap().len() as i64, KEPT_ROWS);
        assert!(status(Scope::Fleet).await.unwrap().refusals.is_empty());
    })
    .await;
}
