use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use install_bundle::{GpuVendor, Images, IngestUrl, Snippet};
use model::{ClusterId, ClusterSpec};
use serde_json::json;

use crate::client::{Client, api_path};
use crate::output;

#[derive(clap::Args)]
pub struct Destination {
    /// The cluster's id
    id: ClusterId,
    /// How the cluster reaches the ingest port, such as https://ingest.example.com [default: the server's]
    #[arg(long, env = "FLEETWATCH_INGEST_URL", value_name = "URL")]
    ingest_url: Option<IngestUrl>,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    destination: Destination,
    /// nvidia or amd
    #[arg(long, default_value_t, value_name = "VENDOR")]
    gpu_vendor: GpuVendor,
    #[command(flatten)]
    images: Images,
    /// A directory that does not exist yet [default: fleetwatch-ID]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Destination {
    fn query(&self) -> serde_json::Value {
        json!({"ingest_url": self.ingest_url.as_ref().map(IngestUrl::as_str)})
    }

    pub async fn print_snippets(self, api: &Client) -> Result<()> {
        let show = |all: Vec<Snippet>| {
            all.iter().try_for_each(|one| output::line(format!("---\n{}", one.text.trim_end())))
        };
        api.get(api_path!("/api/clusters/{}/snippets", self.id))
            .query(self.query())
            .show_all(show)
            .await
    }
}

impl Args {
    pub async fn run(self, api: &Client) -> Result<()> {
        let name = install_bundle::directory_name(&self.destination.id);
        let directory = self.output.unwrap_or_else(|| name.clone().into());
        let cannot_create = || format!("cannot create {}", directory.display());
        // Before the token, so that a refusal leaves none behind. An earlier bundle may hold a customer's edits.
        ensure!(
            !directory.exists(),
            "{} exists: name another directory with --output",
            directory.display()
        );
        let beside = std::path::absolute(&directory)?.with_file_name("");
        let scratch = tempfile::tempdir_in(beside).with_context(cannot_create)?;
        let Images { repository, tag } = self.images;
        let options = json!({"gpu_vendor": self.gpu_vendor.to_string(), "image_repository": repository, "image_tag": tag});
        let call = api
            .post(api_path!("/api/clusters/{}/bundle", self.destination.id))
            .query(self.destination.query());
        let archive = call.query(options).send().await?.body;
        tar::Archive::new(flate2::read::GzDecoder::new(&archive[..])).unpack(scratch.path())?;
        fs::rename(scratch.path().join(name), &directory).with_context(cannot_create)?;
        if fs::read_to_string(directory.join("chart/values.yaml"))?.contains("\n  repository: \"\"")
        {
            output::note(
                "warning: without --image-repository, the customer must set IMAGE_REPOSITORY to where the agent's image is",
            );
        }
        let ClusterSpec { id, require_token, .. } =
            api.get(api_path!("/api/clusters/{}", self.destination.id)).read().await?;
        output::note(match require_token {
            true => format!("every push from {id} needs a token, such as the bundle's"),
            false => format!(
                "warning: {id} already sends data, so it still accepts pushes without a token: set `require_token: true` in the fleet file once all its shippers have one"
            ),
        });
        output::line(format!(
            "wrote {}: it holds a token, so hand it over as a secret",
            directory.display()
        ))
    }
}
