//! Serves the latest series in Prometheus's text format, for a cluster that scrapes its own. It is off by default.

use std::fmt::Write;

use model::{Labels, METRIC_NAME};
use tokio::net::TcpListener;
use tokio::sync::watch;

pub async fn serve(
    listener: TcpListener,
    series: watch::Receiver<Vec<(Labels, f64)>>,
) -> std::io::Result<()> {
    let metrics = async move || exposition(series.borrow().clone());
    axum::serve(listener, axum::Router::new().route("/metrics", axum::routing::get(metrics))).await
}

fn exposition(mut series: Vec<(Labels, f64)>) -> String {
    series.sort_by(|a, b| a.0.name().cmp(b.0.name()));
    let mut text = String::new();
    for (labels, value) in series {
        let pairs =
            labels.iter().filter(|(name, _)| ![METRIC_NAME, "job", "instance"].contains(name));
        let escaped =
            |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let pairs: Vec<_> =
            pairs.map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
        let _ = writeln!(text, "{}{{{}}} {value}", labels.name(), pairs.join(","));
    }
    text
}
