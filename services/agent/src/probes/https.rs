//! Whether the node reaches the internet.

use std::time::Duration;

use node_checks::readings::{Attempts, Reading};
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Any answer will do, whatever its status. The first ends the round.
pub async fn reach(targets: &[Url]) -> Reading<Attempts> {
    if targets.is_empty() {
        return Reading::Absent;
    }
    let builder =
        reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none());
    let client = match builder.build() {
        Ok(client) => client,
        Err(error) => return Reading::Unreadable(error.to_string()),
    };
    let mut attempts = Attempts::new();
    for target in targets {
        let outcome = client.head(target.clone()).send().await.map(drop);
        let is_reached = outcome.is_ok();
        let cause = |error: reqwest::Error| anyhow::Error::new(error).root_cause().to_string();
        attempts.insert(target.origin().ascii_serialization(), outcome.map_err(cause));
        if is_reached {
            break;
        }
    }
    Reading::Read(attempts)
}
