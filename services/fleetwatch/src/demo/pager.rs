//! A webhook on loopback that prints the pages it gets.

use alerts::receivers::{self, Author};
use anyhow::Result;
use axum::Json;
use db::{Db, Precondition};
use model::Scope;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::ACTOR;
use crate::output;

const RECEIVER: &str = "demo-terminal";

pub struct Pager(TcpListener);

impl Pager {
    pub async fn register(db: &Db) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/", listener.local_addr()?);
        let receiver = json!({"name": RECEIVER, "kind": "webhook", "url": url, "default": true});
        let receiver: alert_routing::Receiver = serde_json::from_value(receiver)?;
        let author = Author { name: ACTOR, scope: &Scope::Fleet, allowed: &Default::default() };
        let move_it = |known: &mut alert_routing::Receiver| {
            known.url.clone_from(&receiver.url);
            Ok(())
        };
        match receivers::update(db, &author, RECEIVER, &Precondition::None, move_it).await {
            Err(db::Error::NotFound(_)) => receivers::create(db, &author, receiver).await?,
            moved => moved?,
        };
        Ok(Self(listener))
    }

    pub async fn print_pages(self, stop: CancellationToken) -> std::io::Result<()> {
        let router = axum::Router::new().fallback(async |Json(body): Json<Value>| {
            for alert in body["alerts"].as_array().into_iter().flatten() {
                // A closed terminal is no reason to fail the delivery.
                let _ = output::line(describe(alert));
            }
        });
        axum::serve(self.0, router).with_graceful_shutdown(stop.cancelled_owned()).await
    }
}

/// It stays if a route has come to use it.
pub async fn remove(db: &Db) -> Result<()> {
    match receivers::delete(db, ACTOR, &Scope::Fleet, RECEIVER, &Precondition::None).await {
        Err(db::Error::NotFound(_) | db::Error::Conflict(_)) => Ok(()),
        outcome => Ok(outcome?),
    }
}

fn describe(alert: &Value) -> String {
    let text = |part: &str, name: &str| alert[part][name].as_str().unwrap_or("-");
    let (cluster, summary) = (text("labels", "cluster"), text("annotations", "summary"));
    match alert["status"].as_str() {
        Some("resolved") => format!("resolved  {cluster}: {summary}"),
        _ => format!("PAGE      {cluster}: {summary} [action: {}]", text("labels", "action")),
    }
}
