use model::time::{HOUR_MS, MINUTE_MS};

use super::*;

/// After this, whatever a read returns came from memory.
async fn empty_the_table(store: &Store) {
    store.servers.current().query_raw("TRUNCATE TABLE samples").execute().await.unwrap();
}

#[tokio::test]
async fn memory_answers_only_for_times_after_what_was_stored_before_it_began() {
    let store = store().await;
    store.insert(&[samples(1, "x", &[(10, 1.0)]), samples(1, "y", &[(10, 1.0)])]).await.unwrap();
    let store = store.with_recent_samples(1 << 20).await.unwrap();
    let mut unregistered = samples(1, "y", &[(2000, 2.0)]);
    unregistered.metrics.as_mut().unwrap().series.clear();
    store.insert(&[samples(1, "x", &[(5, 0.5), (2000, 2.0)]), unregistered]).await.unwrap();

    let (x, y) = (matchers("x"), matchers("y"));
    assert_eq!(
        select(&store, &[1], between(&x, 10, 9999)).await,
        [expected("x", &[(10, 1.0), (2000, 2.0)])]
    );
    assert_eq!(
        select(&store, &[1], between(&y, 1000, 9999)).await,
        [expected("y", &[(2000, 2.0)])]
    );
    empty_the_table(&store).await;
    assert_eq!(
        select(&store, &[1], between(&x, 1000, 9999)).await,
        [expected("x", &[(2000, 2.0)])]
    );
}

#[tokio::test]
async fn a_reload_brings_the_last_two_hours_into_memory_beside_what_arrives_late() {
    let store = store().await;
    // Across a midnight, since labels are stored for each day.
    let stored = [(-3 * HOUR_MS, 0.0), (-HOUR_MS, 1.0), (10, 2.0)];
    store
        .insert(&[samples(1, "x", &stored), samples(2, "x n=ended", &stored[1..2])])
        .await
        .unwrap();
    let store = store.with_recent_samples(1 << 20).await.unwrap();
    store.insert(&[samples(1, "x", &[(5, 1.5), (10, 2.0), (2000, 3.0)])]).await.unwrap();
    store.reload_recent_samples().await.unwrap();

    let x = matchers("x");
    let all = [(-3 * HOUR_MS, 0.0), (-HOUR_MS, 1.0), (5, 1.5), (10, 2.0), (2000, 3.0)];
    assert_eq!(select(&store, &[1], between(&x, -4 * HOUR_MS, 9999)).await, [expected("x", &all)]);
    empty_the_table(&store).await;
    assert_eq!(
        select(&store, &[1, 2], between(&x, -HOUR_MS, 9999)).await,
        [expected("x", &all[1..]), expected("x n=ended", &stored[1..2])]
    );
}

#[tokio::test]
async fn a_reload_that_does_not_fit_leaves_answers_whole() {
    let on_disk = store().await;
    let points: Vec<_> = (0..7000).map(|n| (n * 1000, n as f64)).collect();
    on_disk.insert(&[samples(1, "x", &points)]).await.unwrap();
    // Too small for the samples, and too small for the series.
    for budget_bytes in [8 << 10, 100] {
        let store = on_disk.clone().with_recent_samples(budget_bytes).await.unwrap();
        store.reload_recent_samples().await.unwrap();
        for first in (0..7000).step_by(1150) {
            let read = select(&store, &[1], between(&matchers("x"), points[first].0, DAY_MS)).await;
            assert_eq!(read, [expected("x", &points[first..])]);
        }
    }
}

#[tokio::test]
async fn over_its_budget_the_largest_cluster_forgets_and_answers_stay_whole() {
    let store = store().await.with_recent_samples(8 << 10).await.unwrap();
    let long: Vec<_> = (0..6000).map(|n| (n * 10_000, n as f64)).collect();
    for points in long.chunks(2000) {
        store.insert(&[samples(1, "x n=long", points)]).await.unwrap();
    }
    let wide: Vec<_> = (0..100).map(|n| samples(2, &format!("x n={n}"), &[(1, 1.0)])).collect();
    store.insert(&wide).await.unwrap();
    store.insert(&[samples(3, "x n=small", &[(1, 1.0)])]).await.unwrap();

    let x = matchers("x");
    for first in (0..6000).step_by(750) {
        let read = select(&store, &[1], between(&x, long[first].0, DAY_MS)).await;
        assert_eq!(read, [expected("x n=long", &long[first..])]);
    }
    assert_eq!(select(&store, &[2, 3], between(&x, 0, MINUTE_MS)).await.len(), 101);
    empty_the_table(&store).await;
    assert_eq!(
        select(&store, &[1, 2, 3], between(&x, 0, MINUTE_MS)).await,
        [expected("x n=small", &[(1, 1.0)])]
    );
}
