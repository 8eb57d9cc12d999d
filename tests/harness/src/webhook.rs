use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

#[derive(Debug, Clone)]
pub struct Received {
    pub at: Instant,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// What it was answered with.
    pub status: StatusCode,
}

impl Received {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    /// The firing alerts of an Alertmanager-style body.
    pub fn firing_alerts(&self) -> Vec<Value> {
        let alerts = self.json()["alerts"].as_array().cloned().unwrap_or_default();
        alerts.into_iter().filter(|alert| alert["status"] == "firing").collect()
    }
}

#[derive(Default)]
struct State {
    received: Vec<Received>,
    status: StatusCode,
    headers: HeaderMap,
}

/// An HTTP server on loopback that keeps what it is sent.
pub struct Webhook {
    pub url: String,
    state: Arc<Mutex<State>>,
    server: JoinHandle<()>,
}

impl Webhook {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let router =
            axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: Bytes| {
                let mut state = shared.lock().unwrap();
                let status = state.status;
                state.received.push(Received {
                    at: Instant::now(),
                    path: uri.to_string(),
                    headers,
                    body,
                    status,
                });
                (status, state.headers.clone())
            });
        let server = tokio::spawn(async move { axum::serve(listener, router).await.unwrap() });
        Self { url, state, server }
    }

    /// From now on. It starts with 200.
    pub fn answer_with(&self, status: u16, headers: &[(&'static str, &str)]) {
        let mut state = self.state.lock().unwrap();
        state.status = StatusCode::from_u16(status).unwrap();
        state.headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
    }

    pub fn received(&self) -> Vec<Received> {
        self.state.lock().unwrap().received.clone()
    }

    /// Each firing alert in the requests that it has accepted.
    pub fn pages(&self) -> Vec<Value> {
        let accepted = self.received().into_iter().filter(|request| request.status.is_success());
        accepted.flat_map(|request| request.firing_alerts()).collect()
    }

    /// Waits for at least `count` pages.
    pub async fn wait_for_pages(&self, count: usize) -> Vec<Value> {
        crate::eventually("pages", async || Some(self.pages()).filter(|pages| pages.len() >= count))
            .await
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.server.abort();
    }
}
