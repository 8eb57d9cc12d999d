use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use model::memory::{MemoryPool, QueryMemory};
use model::time::now_ms;
use model::wire::{Metrics, Telemetry};
use model::{Labels, Sample, SeriesId};
use prost::Message;
use ring::hmac;
use telemetry_store::{Error, Heads};
use tsdb::{HeadQuery, Selector, Wanted};

use crate::wire::{PATH, Request, SIGNATURE_HEADER};
use crate::{HeadClient, LocalHeads, ServedHead, directory, router};

/// A process whose head of this partition has one series in each of the clusters 1 and 2.
async fn writer(partition: u32) -> (Arc<LocalHeads>, Arc<ServedHead>) {
    #[expect(deprecated, reason = "the server uses ring too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let heads = LocalHeads::new(format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(
        axum::serve(listener, router(heads.clone(), MemoryPool::new(1 << 30))).into_future(),
    );
    let served = heads.start(partition);
    for cluster_key in [1, 2] {
        let (id, mut metrics) = (SeriesId(partition.into()), Metrics::default());
        metrics.register_series(id, &Labels::new([("partition", partition.to_string())]), 0, false);
        metrics.push_sample(id, Sample { time_ms: 5, value: 1.0 });
        served.head.append(&Telemetry {
            cluster_key,
            metrics: Some(metrics),
            ..Default::default()
        });
    }
    served.advance(model::Watermark::at(now_ms()));
    (heads, served)
}

fn everything_of(cluster: u32) -> HeadQuery {
    let selectors = vec![Selector::Matchers(Vec::new())];
    HeadQuery {
        clusters: vec![cluster],
        selectors,
        start_ms: 0,
        end_ms: 9,
        wanted: Wanted::Chunks,
        max_series: 2,
    }
}

#[tokio::test]
async fn only_a_request_that_is_signed_with_its_secret_is_answered() {
    let (heads, _served) = writer(0).await;
    let [own, other] = [1, 2].map(|cluster| Request::new(&everything_of(cluster)).encode_to_vec());
    let sign = |secret: &[u8]| {
        BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), &own))
    };
    for (body, signature, status) in [
        (&own, Some(sign(&heads.secret)), 200),
        (&own, None, 401),
        (&own, Some(sign(b"another")), 401),
        (&other, Some(sign(&heads.secret)), 401),
    ] {
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let request = http.post(format!("{}{PATH}", heads.url)).body(body.clone());
        let request =
            signature.into_iter().fold(request, |request, it| request.header(SIGNATURE_HEADER, it));
        assert_eq!(request.send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn a_query_waits_for_every_partition_and_keeps_to_its_clusters_and_limits() {
    db::testing::on_both_databases(async |db| {
        let [(first, _first), (second, _second)] = [writer(0).await, writer(1).await];
        directory::register(&db, &first, 0, 2).await.unwrap();
        let client = HeadClient::new(LocalHeads::new(String::new()), db.clone(), || Some(2));
        let (query, memory) = (everything_of(2), QueryMemory::new(1 << 20));
        let late = async {
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
            directory::register(&db, &second, 1, 2).await.unwrap();
        };
        let (answer, ()) = tokio::join!(client.query(&query, &memory), late);
        let found = Vec::from_iter(answer.unwrap().0.series.iter().map(|it| (it.cluster, it.id.0)));
        assert_eq!(found, [(2, 0), (2, 1)]);

        let one = HeadQuery { max_series: 1, ..query.clone() };
        assert!(matches!(client.query(&one, &memory).await, Err(Error::TooManySeries(1))));
        assert!(matches!(
            client.query(&query, &QueryMemory::new(100)).await,
            Err(Error::OutOfMemory(_))
        ));
    })
    .await;
}
