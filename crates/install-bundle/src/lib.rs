//! Fills in `deploy/bundle` for one cluster. Only the settings file and the two pages are filled in here. The
//! manifests stay templates, which `install.sh` fills in from the settings as the customer has edited them.

mod ingest_url;
mod snippets;

use std::io;

use flate2::Compression;
use flate2::write::GzEncoder;
pub use ingest_url::IngestUrl;
use model::ClusterId;
use serde::Deserialize;
pub use snippets::{Snippet, snippets};
use utoipa::ToSchema;

macro_rules! sources {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../../deploy/bundle/", $path)))),*]
    };
}

const SETTINGS: &str = "fleetwatch.conf";
const SOURCES: &[(&str, &str)] = sources![
    "README.md",
    "WHAT-LEAVES.md",
    "fleetwatch.conf",
    "install.sh",
    "lib/backend.sh",
    "lib/cluster.sh",
    "lib/preflight.sh",
    "lib/render.sh",
    "lib/settings.sh",
    "manifests/dmesg.yaml",
    "manifests/events-volume.yaml",
    "manifests/events.yaml",
    "manifests/logs.yaml",
    "manifests/metrics.yaml",
    "manifests/namespace.yaml",
    "manifests/network-policy.yaml",
    "manifests/operator-values.yaml",
    "manifests/probe.yaml",
    "manifests/token.yaml",
    "snippets/collector-events.yaml",
    "snippets/collector-logs.yaml",
    "snippets/kube-prometheus-stack.yaml",
    "snippets/prometheus.yaml",
    "snippets/promtail.yaml",
    "snippets/vmagent.yaml",
];

#[derive(Debug, Clone, Copy, Default, Deserialize, ToSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum GpuVendor {
    #[default]
    Nvidia,
    Amd,
}

pub struct Bundle<'a> {
    pub cluster: &'a ClusterId,
    pub ingest_url: &'a IngestUrl,
    pub token: &'a str,
    pub gpu_vendor: GpuVendor,
}

pub struct File {
    pub path: &'static str,
    pub mode: u32,
    pub text: String,
}

pub fn directory_name(cluster: &ClusterId) -> String {
    format!("fleetwatch-{cluster}")
}

impl Bundle<'_> {
    pub fn files(&self) -> impl Iterator<Item = File> {
        SOURCES.iter().map(|&(path, text)| File {
            path,
            mode: match path {
                SETTINGS => 0o600,
                "install.sh" => 0o755,
                _ => 0o644,
            },
            text: if path == SETTINGS || path.ends_with(".md") {
                addressed(text, self.cluster, self.ingest_url)
                    .replace("@TOKEN@", self.token)
                    .replace("@GPU_VENDOR@", &self.gpu_vendor.to_string())
            } else {
                text.to_owned()
            },
        })
    }

    /// A gzipped tar file of the directory.
    pub fn archive(&self, now_ms: i64) -> io::Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        for file in self.files() {
            let mut header = tar::Header::new_gnu();
            header.set_size(file.text.len() as u64);
            header.set_mode(file.mode);
            header.set_mtime(now_ms as u64 / 1000);
            let path = format!("{}/{}", directory_name(self.cluster), file.path);
            archive.append_data(&mut header, path, file.text.as_bytes())?;
        }
        archive.into_inner()?.finish()
    }
}

fn addressed(text: &str, cluster: &ClusterId, ingest_url: &IngestUrl) -> String {
    text.replace("@CLUSTER@", cluster.as_str()).replace("@INGEST_URL@", ingest_url.as_str())
}
