use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use install_bundle::{Bundle, GpuVendor, Images, IngestUrl};
use model::ClusterId;
use tenants::{Grant, Tenants};

use super::actor;
use crate::output;

#[derive(clap::Args)]
pub struct Target {
    id: ClusterId,
    /// How the cluster reaches the ingest port, such as https://ingest.example.com
    #[arg(long, env = "FLEETWATCH_INGEST_URL", value_name = "URL")]
    ingest_url: IngestUrl,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// nvidia or amd
    #[arg(long, default_value_t, value_name = "VENDOR")]
    gpu_vendor: GpuVendor,
    #[command(flatten)]
    images: Images,
    /// A directory that does not exist yet [default: fleetwatch-ID]
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Target {
    pub async fn print_snippets(self, tenants: &Tenants) -> Result<()> {
        let cluster = tenants.cluster(&self.id).await?;
        let mut snippets = install_bundle::snippets(cluster.id(), &self.ingest_url).into_iter();
        snippets.try_for_each(|snippet| output::line(format!("---\n{}", snippet.text.trim_end())))
    }
}

impl Args {
    pub async fn run(self, tenants: &Tenants) -> Result<()> {
        let Target { id, ingest_url } = &self.target;
        tenants.cluster(id).await?;
        ingest_url.check_fit_for_token().map_err(anyhow::Error::msg)?;
        let directory = self.output.unwrap_or_else(|| install_bundle::directory_name(id).into());
        // Before the token, so that a refusal leaves none behind. An earlier bundle may hold a customer's edits.
        fs::create_dir(&directory).with_context(|| {
            format!("cannot create {}; --output names another directory", directory.display())
        })?;
        let grant = Grant::Ingest { cluster: id.clone() };
        let token = tenants.issue_token(&actor(), Some("bundle"), grant, None).await?.token;
        let bundle = Bundle {
            cluster: id,
            ingest_url,
            token: &token,
            gpu_vendor: self.gpu_vendor,
            images: &self.images,
        };
        for file in bundle.files() {
            let path = directory.join(file.path);
            write(&path, &file).with_context(|| format!("cannot write {}", path.display()))?;
        }
        if self.images.repository.is_none() {
            eprintln!(
                "warning: without --image-repository, the customer must set IMAGE_REPOSITORY to where the agent's image is"
            );
        }
        output::line(format!(
            "wrote {}: it holds a token, so hand it over as a secret",
            directory.display()
        ))
    }
}

fn write(path: &Path, file: &install_bundle::File) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(file.mode)
        .open(path)?
        .write_all(file.text.as_bytes())
}
