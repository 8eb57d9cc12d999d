//! Fills in `deploy/bundle` for one cluster: the settings files, the chart's default values and the two pages. The
//! snippets stay templates, which `install.sh` fills in from the settings as the customer has edited them.

mod images;
mod ingest_url;
mod snippets;

use std::io;

use flate2::Compression;
use flate2::write::GzEncoder;
pub use images::Images;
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
    "chart/Chart.yaml",
    "chart/files/crds.yaml",
    "chart/templates/_collector.tpl",
    "chart/templates/_helpers.tpl",
    "chart/templates/agent.yaml",
    "chart/templates/ca.yaml",
    "chart/templates/events.yaml",
    "chart/templates/logs.yaml",
    "chart/templates/metrics.yaml",
    "chart/templates/network-policy.yaml",
    "chart/templates/probe.yaml",
    "chart/templates/remediator.yaml",
    "chart/values.schema.json",
    "chart/values.yaml",
    "fleetwatch-agent.conf",
    "fleetwatch.conf",
    "install.sh",
    "lib/backend.sh",
    "lib/cluster.sh",
    "lib/kubernetes.sh",
    "lib/operator.sh",
    "lib/preflight.sh",
    "lib/render.sh",
    "lib/settings.sh",
    "lib/takeover.sh",
    "operator-values.yaml",
    "snippets/collector-events.yaml",
    "snippets/collector-logs.yaml",
    "snippets/exporters.yaml",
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
    pub images: &'a Images,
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
                "install.sh" => 0o755,
                _ if path.ends_with(".conf") => 0o600,
                _ => 0o644,
            },
            text: match path {
                "chart/values.yaml" => self.default_values(text),
                _ if path.ends_with(".conf") || path.ends_with(".md") => {
                    addressed(text, self.cluster, self.ingest_url)
                        .replace("@TOKEN@", self.token)
                        .replace("@GPU_VENDOR@", &self.gpu_vendor.to_string())
                }
                _ => text.to_owned(),
            },
        })
    }

    /// So that the chart works by itself, and with the settings file of an earlier bundle.
    fn default_values(&self, text: &str) -> String {
        let values = [
            (
                "
cluster",
                self.cluster.as_str(),
            ),
            (
                "
ingestUrl",
                self.ingest_url.as_str(),
            ),
            (
                "
  repository",
                self.images.repository.as_deref().unwrap_or_default(),
            ),
            (
                "
  tag",
                self.images.tag.as_deref().unwrap_or_default(),
            ),
        ];
        let text = text.replace(
            "
gpuVendor: nvidia",
            &format!(
                "
gpuVendor: {}",
                self.gpu_vendor
            ),
        );
        values.iter().fold(text, |text, (key, value)| {
            text.replace(&format!("{key}: \"\""), &format!("{key}: \"{value}\""))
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
