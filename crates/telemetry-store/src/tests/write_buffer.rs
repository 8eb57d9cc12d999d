use super::*;

#[tokio::test]
async fn held_samples_are_read_at_once_here_and_after_a_flush_elsewhere() {
    let (elsewhere, directory) = (store().await, tempfile::tempdir().unwrap());
    let marker = directory.path().join("held");
    let here = elsewhere.clone().holding_samples(marker.clone());
    crate::ask_for_flush(&marker).await.unwrap();

    elsewhere.insert(&[samples(1, "x", &[(20, 2.0)])]).await.unwrap();
    let write_buffer =
        [samples(1, "x", &[(30, 3.5), (10, 1.0), (20, 2.0)]), samples(2, "x", &[(10, 7.0)])];
    here.insert(&write_buffer).await.unwrap();
    let x = matchers("x");
    let whole = [expected("x", &[(10, 1.0), (20, 2.0), (30, 3.5)])];
    assert_eq!(select(&here, &[1], between(&x, 0, 99)).await, whole);
    assert_eq!(select(&elsewhere, &[1], between(&x, 0, 99)).await, [expected("x", &[(20, 2.0)])]);
    assert!(here.holds_samples() && !here.needs_flush());

    let writer = async {
        while !here.needs_flush() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        here.flush_samples().await.unwrap();
    };
    let command = async {
        crate::ask_for_flush(&marker).await.unwrap();
        assert_eq!(select(&elsewhere, &[1], between(&x, 0, 99)).await, whole);
    };
    tokio::join!(writer, command);
    assert!(!here.holds_samples());
    assert_eq!(select(&here, &[1], between(&x, 0, 99)).await, whole);
}

#[tokio::test]
async fn a_purge_takes_held_samples_too() {
    let directory = tempfile::tempdir().unwrap();
    let store = store().await.holding_samples(directory.path().join("held"));
    store.insert(&[samples(1, "x", &[(10, 1.0)]), samples(2, "x", &[(10, 2.0)])]).await.unwrap();
    store.purge(&[ClusterKey(1)]).await.unwrap();
    store.flush_samples().await.unwrap();
    assert!(store.count_rows(&[ClusterKey(1)]).await.unwrap().is_empty());
    assert_eq!(store.count_rows(&[ClusterKey(2)]).await.unwrap()["samples"], 1);
}
