//! The `samples` table of earlier releases becomes chunks.

use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_conversion_that_is_cut_short_again_and_again_never_changes_an_answer() {
    let (store, x) = (store().await, matchers("x"));
    let (days, id) = (4, SeriesId::of(ClusterKey(1), &labels("x")).0);
    let points =
        Vec::from_iter((0..days * 100).map(|n| (-n * DAY_MS / 100 - 1, n as f64 / 10.0)).rev());
    store.insert_and_flush(&[samples(1, "x", &points)]).await.unwrap();
    let old_rows = format!(
        "INSERT INTO samples (cluster, retention_days, series, time, millis, mantissa, scale)
         SELECT 1, 30, toUInt128('{id}'), intDiv(({} - toInt64(number) * {}) AS ms, 1000), ms % 1000, number, 1
         FROM numbers({})",
        yesterday_ms() - 1,
        DAY_MS / 100,
        points.len()
    );
    for sql in ["TRUNCATE TABLE chunks", "TRUNCATE TABLE day_versions", &old_rows] {
        store.inserting().query_raw(sql).execute().await.unwrap();
    }

    let (mut time, mut cut_short) = (Duration::from_millis(1), 0);
    while store.has_sample_rows().await.unwrap() {
        match tokio::time::timeout(time, store.convert_sample_rows()).await {
            Ok(outcome) => (_, time) = (outcome.unwrap(), Duration::from_millis(1)),
            Err(_) => (time, cut_short) = (time * 3 / 2, cut_short + 1),
        }
        assert_eq!(
            select(&store, &[1], between(&x, -days * DAY_MS, 0)).await,
            [expected("x", &points)]
        );
    }
    assert!(cut_short >= days);
}
