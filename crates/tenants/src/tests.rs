use db::testing::on_both_databases;
use db::{Db, Error};
use model::{ClusterSpec, Role};

use super::*;
use crate::testing::{add_cluster, spec};

fn file(clusters: &[ClusterSpec]) -> FleetFile {
    FleetFile { clusters: clusters.to_vec(), ..FleetFile::default() }
}

#[tokio::test]
async fn applying_reports_its_changes_and_a_dry_run_or_a_repeat_makes_none() {
    on_both_databases(async |db| {
        let tenants = Tenants::load(&db).await.unwrap();
        let apply = async |allow, dry_run| {
            let changes = tenants
                .apply_fleet("ada", file(&[spec("east", "acme", &[allow])]), dry_run)
                .await
                .unwrap();
            changes.changes.iter().map(ToString::to_string).collect::<Vec<_>>()
        };
        assert_eq!(
            apply("192.0.2.0/24", true).await,
            ["create customer acme", "create cluster east"]
        );
        assert_eq!(tenants.fleet().await.unwrap().clusters().count(), 0);
        assert_eq!(apply("192.0.2.0/24", false).await.len(), 2);
        let before = tenants.cluster(&"east".parse().unwrap()).await.unwrap();
        assert!(apply("192.0.2.0/24", false).await.is_empty());
        let changed = apply("192.0.2.9", false).await;
        assert_eq!(
            changed,
            ["update cluster east\n  allow: [\"192.0.2.0/24\"] -> [\"192.0.2.9/32\"]"]
        );
        let after = tenants.cluster(before.id()).await.unwrap();
        assert_eq!(after.key, before.key);
        assert!(!after.allows("192.0.2.1".parse().unwrap()));
    })
    .await;
}

#[tokio::test]
async fn customers_share_addresses_only_with_tokens_and_a_cluster_keeps_its_owner() {
    on_both_databases(async |db| {
        let tenants = Tenants::load(&db).await.unwrap();
        let mut pair =
            [spec("east", "acme", &["192.0.2.0/24"]), spec("lab", "zenith", &["::ffff:192.0.2.7"])];
        for needs_token in 0..2 {
            let error = tenants.apply_fleet("ada", file(&pair), false).await.unwrap_err();
            assert!(error.to_string().contains("set require_token on both"), "{error}");
            assert_eq!(tenants.fleet().await.unwrap().customers().count(), 0);
            pair[needs_token].require_token = true;
        }
        tenants.apply_fleet("ada", file(&pair), false).await.unwrap();

        let relax = tenants.update_cluster("ada", &pair[1].id, |spec| {
            spec.require_token = false;
            Ok(())
        });
        assert!(matches!(relax.await, Err(Error::Conflict(_))));
        let moved =
            tenants.apply_fleet("ada", file(&[spec("lab", "acme", &[])]), false).await.unwrap_err();
        assert!(moved.to_string().contains("belongs to zenith"), "{moved}");
        tenants.create_cluster("ada", pair[0].clone()).await.unwrap();
        let clash = tenants.create_cluster("ada", spec("east", "acme", &[])).await.unwrap_err();
        assert!(clash.to_string().contains("already exists"), "{clash}");
    })
    .await;
}

#[tokio::test]
async fn a_dump_of_either_dialect_restores_whole_or_not_at_all_and_reuses_no_key() {
    on_both_databases(async |source| {
        let cluster = add_cluster(&source, "east", "acme").await;
        let grant = Grant::Api { role: Role::Admin, customer: None };
        let tenants = Tenants::load(&source).await.unwrap();
        let token = tenants.issue_token("test", Some("ada"), grant, None).await.unwrap().token;
        let mut dump = Vec::new();
        source.dump(&mut dump).await.unwrap();
        let refusal = source.restore("a test", &dump[..]).await.unwrap_err();
        assert!(refusal.to_string().contains("already has customers"), "{refusal}");

        let postgres = fixtures::Postgres::start();
        let open = async || Db::open(&postgres.url()).await.unwrap();
        let hostile =
            [&dump[..], br#"{"table":"counters","columns":["name) VALUES (1); --"]}"#].concat();
        let refusal = open().await.restore("a test", &hostile[..]).await.unwrap_err();
        assert!(refusal.to_string().contains("damaged"), "{refusal}");
        let untouched = Tenants::load(&open().await).await.unwrap();
        assert_eq!(untouched.fleet().await.unwrap().clusters().count(), 0);

        open().await.restore("a test", &dump[..]).await.unwrap();
        let restored = Tenants::load(&open().await).await.unwrap();
        assert_eq!(restored.cluster(cluster.id()).await.unwrap(), cluster);
        assert_eq!(restored.authenticate(&token).await.unwrap().1.name, "ada");
        assert!(i64::from(add_cluster(restored.db(), "west", "acme").await.key) > 1_000_000);
    })
    .await;
}
