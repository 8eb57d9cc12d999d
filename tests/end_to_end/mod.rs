//! The main job with real programs: a cluster ships telemetry, and a GPU fault pages on-call.

mod durability;
mod real_shippers;
mod scraping;

use harness::ApiClient;

use crate::sender::query;

/// Waits until the query gives this one number.
async fn until_equal(api: &ApiClient, text: &str, expected: usize) {
    let is_expected = async || query(api, &format!("({text}) == {expected}")).await.len() == 1;
    harness::until(&format!("{text} to be {expected}"), is_expected).await;
}
