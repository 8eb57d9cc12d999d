//! A backup's directory. A lasting format.
//!
//! `control.jsonl.zst` is the control database's dump, `KEY/TABLE.native.zst` holds one cluster's rows of one ClickHouse
//! table, and `manifest.json` is written last, so a backup that was cut short has none.

use std::fs::{DirBuilder, File};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use model::time::Time;
use model::{ClusterId, CustomerId};
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;
pub const CONTROL_FILE: &str = "control.jsonl.zst";
const MANIFEST_FILE: &str = "manifest.json";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub began_at: Time,
    pub has_control: bool,
    /// ClickHouse's schema version, unless telemetry was left out.
    pub telemetry_schema: Option<u32>,
    pub clusters: Vec<SavedCluster>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedCluster {
    pub key: u32,
    pub id: ClusterId,
    pub customer: CustomerId,
    pub tables: Vec<String>,
}

impl SavedCluster {
    pub fn file_of(&self, table: &str) -> String {
        format!("{}/{table}.native.zst", self.key)
    }
}

pub struct Archive(PathBuf);

impl Archive {
    /// Private to its user, since it holds signing keys and customers' data.
    pub fn create(path: &Path) -> Result<Self> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
        created.with_context(|| format!("cannot create {}", path.display()))?;
        ensure!(
            path.read_dir()?.next().is_none(),
            "{} is not empty: name a new directory",
            path.display()
        );
        Ok(Self(path.to_owned()))
    }

    pub async fn write(
        &self,
        name: &str,
        fill: impl AsyncFnOnce(&mut zstd::Encoder<'static, File>) -> Result<()>,
    ) -> Result<()> {
        let path = self.0.join(name);
        let write = async {
            let folder = path.parent().context("it has no folder")?;
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut out = zstd::Encoder::new(crate::data_dir::open_private(&path)?, 0)?;
            out.include_checksum(true)?;
            fill(&mut out).await?;
            out.finish()?.sync_all()?;
            anyhow::Ok(File::open(folder)?.sync_all()?)
        };
        write.await.with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn finish(&self, manifest: &Manifest) -> Result<()> {
        let mut file = crate::data_dir::open_private(&self.0.join(MANIFEST_FILE))?;
        file.write_all(&serde_json::to_vec_pretty(manifest)?)?;
        file.sync_all()?;
        Ok(File::open(&self.0)?.sync_all()?)
    }

    /// Reads every file through, so that damage shows before any store has changed.
    pub fn open(path: &Path) -> Result<(Self, Manifest)> {
        let text = std::fs::read(path.join(MANIFEST_FILE)).with_context(|| {
            format!("{} is not a finished backup: cannot read its {MANIFEST_FILE}", path.display())
        })?;
        let manifest: Manifest =
            serde_json::from_slice(&text).with_context(|| format!("{MANIFEST_FILE} is damaged"))?;
        ensure!(
            manifest.format <= FORMAT
                && manifest.telemetry_schema <= Some(telemetry_store::SCHEMA_VERSION),
            "a newer fleetwatch wrote this backup: restore it with that one"
        );
        let archive = Self(path.to_owned());
        let tables = manifest
            .clusters
            .iter()
            .flat_map(|saved| saved.tables.iter().map(|table| saved.file_of(table)));
        for name in tables.chain(manifest.has_control.then(|| CONTROL_FILE.to_owned())) {
            io::copy(&mut archive.read(&name)?, &mut io::sink())
                .with_context(|| format!("{name} is damaged"))?;
        }
        Ok((archive, manifest))
    }

    pub fn read(&self, name: &str) -> Result<impl BufRead + use<>> {
        let file = File::open(self.0.join(name))
            .with_context(|| format!("cannot read the backup's {name}"))?;
        Ok(BufReader::new(zstd::Decoder::new(file)?))
    }
}
