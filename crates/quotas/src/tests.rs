use std::num::NonZeroU64;

use db::testing::on_both_databases;
use model::time::{DAY_MS, MINUTE_MS, SECOND_MS, day_of};
use model::{ClusterKey, Customer, Labels, Rate, Scope, SeriesId};
use tenants::Tenants;
use tenants::testing::add_cluster;

use super::active_series::PERIOD_MS;
use super::hyperloglog::HyperLogLog;
use super::usage::{Counts, date, days};
use super::*;

/// 2026-01-01T12:00:00Z.
const NOON_MS: i64 = 1_767_268_800_000;

fn id(number: u64) -> SeriesId {
    SeriesId::of(ClusterKey(1), &Labels::new([("n", number.to_string())]))
}

async fn limited(tenants: &Tenants, name: &str, samples_per_second: u64) -> Customer {
    let id = add_cluster(tenants.db(), name, name).await.customer.id.clone();
    let edit = |customer: &mut Customer| {
        customer.limits.samples_per_second = NonZeroU64::new(samples_per_second);
        Ok(())
    };
    tenants.update_customer("test", &id, edit).await.unwrap()
}

#[tokio::test]
async fn replicas_together_keep_to_one_rate_and_other_customers_are_untouched() {
    on_both_databases(async |db| {
        let tenants = Tenants::load(&db).await.unwrap();
        let (acme, globex) =
            (limited(&tenants, "acme", 100).await, limited(&tenants, "globex", 100).await);
        let replicas = [(); 3].map(|()| Meter::default());
        let mut taken = 0;
        for second in 0..60 {
            let now_ms = NOON_MS + second * SECOND_MS;
            for meter in &replicas {
                meter.exchange(&tenants, now_ms).await.unwrap();
                while meter.spend(&acme, &[(Rate::Samples, 30)], now_ms).is_ok() {
                    taken += 30;
                }
                meter.spend(&globex, &[(Rate::Samples, 30)], now_ms).unwrap();
            }
        }
        // A minute at the rate and one burst. Three that did not share would take 21,000.
        assert!((6_000..8_000).contains(&taken), "{taken}");
    })
    .await;
}

#[test]
fn a_batch_larger_than_the_burst_passes_and_is_paid_back() {
    let mut customer = Customer::new("acme".parse().unwrap());
    customer.limits.samples_per_second = NonZeroU64::new(10);
    customer.limits.queries_per_minute = NonZeroU64::new(2);
    let meter = Meter::default();
    let spend = |amounts: &[_], after_ms| meter.spend(&customer, amounts, NOON_MS + after_ms);
    spend(&[(Rate::Samples, 599), (Rate::Spans, u32::MAX.into())], 0).unwrap();
    let throttled = spend(&[(Rate::Queries, 2), (Rate::Samples, 1)], 0).unwrap_err();
    assert_eq!(
        throttled.to_string(),
        "the customer is over its limit of 10 samples_per_second: retry in 50 s"
    );
    spend(&[(Rate::Samples, 0), (Rate::Spans, 1)], 0).unwrap();
    assert_eq!([(); 3].map(|()| spend(&[(Rate::Queries, 1)], 0).is_ok()), [true, true, false]);
    spend(&[(Rate::Samples, 1), (Rate::Queries, 1)], 50 * SECOND_MS).unwrap();
}

#[tokio::test]
async fn usage_adds_up_by_customer_and_day_within_the_scope() {
    on_both_databases(async |db| {
        let tenants = Tenants::load(&db).await.unwrap();
        let (acme, globex) =
            (limited(&tenants, "acme", 1).await.id, limited(&tenants, "globex", 1).await.id);
        let counts =
            |samples, peak| Counts { samples, peak_active_series: peak, ..Counts::default() };
        for peak in [7, 5] {
            let meter = Meter::default();
            meter.count(&acme, &counts(10, peak), NOON_MS);
            meter.count(&acme, &counts(1, 1), NOON_MS + DAY_MS);
            meter.count(&globex, &counts(2, 2), NOON_MS);
            meter.count(&"removed".parse().unwrap(), &counts(2, 2), NOON_MS);
            for _ in 0..2 {
                meter.exchange(&tenants, NOON_MS + DAY_MS).await.unwrap();
            }
        }
        let day = day_of(NOON_MS);
        let read = async |scope, days| {
            let usage = crate::usage::list(&db, &scope, days).await.unwrap();
            usage.into_iter().map(|usage| usage.counts).collect::<Vec<_>>()
        };
        assert_eq!(read(Scope::Fleet, day..=day).await, [counts(20, 7), counts(4, 2)]);
        assert_eq!(read(Scope::Customer(acme), 0..=day + 1).await, [counts(20, 7), counts(2, 1)]);
    })
    .await;
}

#[test]
fn days_are_dates_or_times() {
    let today = day_of(NOON_MS);
    assert_eq!(date(today), "2026-01-01");
    assert_eq!(days(None, None, NOON_MS).unwrap(), today - 29..=today);
    let given = days(Some("2025-12-31"), Some("2026-01-01T23:00:00-02:00"), NOON_MS);
    assert_eq!(given.unwrap(), today - 1..=today + 1);
    assert!(days(Some("2026-01-02"), None, NOON_MS).is_err());
    assert!(days(Some("2026-02-30"), None, NOON_MS).is_err());
}

#[test]
fn a_sketch_is_within_three_percent_at_every_size() {
    let mut sketch = HyperLogLog::default();
    for count in 1..=200_000 {
        sketch.insert(id(count).0 as u64);
        assert!(sketch.estimate().abs_diff(count) <= count * 3 / 100, "{count}");
    }
}

#[tokio::test]
async fn gateways_share_one_count_of_series_which_survives_a_restart_and_expires() {
    on_both_databases(async |db| {
        let tenants = Tenants::load(&db).await.unwrap();
        let acme = limited(&tenants, "acme", 1).await.id;
        let meter = Meter::default();
        let offer = async |gateway: &ActiveSeries, series: std::ops::Range<u64>, now_ms| {
            gateway.exchange(&tenants, &meter, now_ms).await.unwrap();
            let count = gateway.of(&acme);
            let taken = series.filter(|n| count.admit(id(*n), 50, period_of(now_ms))).count();
            gateway.exchange(&tenants, &meter, now_ms).await.unwrap();
            taken
        };
        let [first, second, restarted] = [(); 3].map(|()| ActiveSeries::default());
        assert_eq!(offer(&second, 0..0, NOON_MS).await, 0);
        assert_eq!(offer(&first, 0..30, NOON_MS).await, 30);
        assert_eq!(offer(&second, 0..100, NOON_MS).await, 50, "30 of them are counted once");
        assert_eq!(offer(&first, 100..200, NOON_MS).await, 0);
        assert_eq!(offer(&restarted, 0..200, NOON_MS + MINUTE_MS).await, 50);

        let later_ms = NOON_MS + PERIOD_MS;
        (0..10).for_each(|n| first.of(&acme).renew(id(n), period_of(later_ms)));
        assert_eq!(offer(&first, 100..200, later_ms).await, 0);
        assert_eq!(offer(&second, 100..200, later_ms + PERIOD_MS).await, 40);

        meter.exchange(&tenants, NOON_MS).await.unwrap();
        let usage = crate::usage::list(&db, &Scope::Fleet, 0..=u32::MAX).await.unwrap();
        assert_eq!(usage[0].counts.peak_active_series, 50);
    })
    .await;
}
