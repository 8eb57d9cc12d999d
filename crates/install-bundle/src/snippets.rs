//! Settings for shippers that a cluster already has, as `install.sh --snippets` prints them for unedited settings.

use model::ClusterId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{IngestUrl, SETTINGS, SOURCES, addressed};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Snippet {
    pub name: String,
    pub title: String,
    pub language: String,
    /// Holds no token.
    pub text: String,
}

pub fn snippets(cluster: &ClusterId, ingest_url: &IngestUrl) -> Vec<Snippet> {
    let namespaces = default_setting("NAMESPACES")
        .split(',')
        .chain(["dmesg-logging", default_setting("SHIPPER_NAMESPACE")]);
    let quoted: Vec<_> = namespaces.map(|namespace| format!("\"{namespace}\"")).collect();
    let differs = |name| format!("resource.attributes[\"k8s.namespace.name\"] != {name}");
    let is_unlisted = quoted.iter().map(differs).collect::<Vec<_>>().join(" and ");
    let snippet = |(path, text): &(&str, &str)| {
        Some(Snippet {
            name: path.strip_prefix("snippets/")?.strip_suffix(".yaml")?.to_owned(),
            title: text.lines().next()?.strip_prefix("# ")?.to_owned(),
            language: "yaml".to_owned(),
            text: addressed(text, cluster, ingest_url)
                .replace("@NAMESPACE_LIST@", &quoted.join(", "))
                .replace("@LOG_IS_UNLISTED@", &is_unlisted),
        })
    };
    SOURCES.iter().filter_map(snippet).collect()
}

fn default_setting(name: &str) -> &'static str {
    let mut lines =
        SOURCES.iter().filter(|(path, _)| *path == SETTINGS).flat_map(|(_, text)| text.lines());
    lines.find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap_or_default()
}
