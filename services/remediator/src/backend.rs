//! Tells the backend of every remediation, and fetches its commands. Nothing waits for it.

use std::time::Duration;

use anyhow::{Result, ensure};
use in_cluster::IngestClient;
use node_checks::Variables;
use remediation::sync::{Command, LONG_POLL, PATH, Reply, Request};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

/// Changes that follow each other go out together.
const BATCH: Duration = Duration::from_millis(300);
const RETRY: Duration = Duration::from_secs(3);

/// `None` if the controller works alone.
pub fn client(variables: &Variables) -> Result<Option<IngestClient>> {
    let Some(url) = variables.text("INGEST_URL") else { return Ok(None) };
    let user_agent = concat!("fleetwatch-remediator/", env!("CARGO_PKG_VERSION"));
    let client = IngestClient::new(url, "REMEDIATION_TOKEN", user_agent, variables)?;
    if !client.has_token() {
        tracing::warn!("without REMEDIATION_TOKEN, the backend is told nothing");
    }
    Ok(Some(client).filter(IngestClient::has_token))
}

/// Never returns. `state` is `None` until the controller has read the whole cluster.
pub async fn keep_in_sync(
    client: Option<&IngestClient>,
    mut state: watch::Receiver<Option<Request>>,
    commands: watch::Sender<Vec<Command>>,
) {
    let (mut sequence, mut last_error) = (0, String::new());
    loop {
        sleep(BATCH).await;
        let Some((client, request)) = client.zip(state.borrow_and_update().clone()) else {
            let _ = state.changed().await;
            continue;
        };
        sequence = model::time::now_ms().max(sequence + 1);
        let call = sync(client, Request { sequence, ..request });
        // A call is given time to arrive before a newer one takes its place.
        let is_outdated = async {
            sleep(BATCH).await;
            let _ = state.changed().await;
        };
        let outcome = tokio::select! {
            outcome = call => outcome,
            () = is_outdated => continue,
        };
        match outcome {
            Ok(reply) => {
                last_error.clear();
                if !commands.send_replace(reply.commands).is_empty()
                    || !commands.borrow().is_empty()
                {
                    let _ = timeout(RETRY, state.changed()).await;
                }
            }
            Err(error) => {
                let error = format!("{error:#}");
                if error != last_error {
                    tracing::warn!(error, "cannot reach the backend; working alone");
                }
                last_error = error;
                sleep(RETRY).await;
            }
        }
    }
}

async fn sync(client: &IngestClient, request: Request) -> Result<Reply> {
    let response = client.post(PATH)?.timeout(2 * LONG_POLL).json(&request).send().await?;
    let (status, text) = (response.status(), response.text().await?);
    ensure!(status.is_success(), "{status}: {}", text[..text.floor_char_boundary(300)].trim());
    Ok(serde_json::from_str(&text)?)
}
