//! The validation pod's main container. Its init containers have each left `NAME.out` and `NAME.exit`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use remediation::validation::{self, COULD_NOT_RUN, FAILED, Verdict};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Test {
    Dcgm,
    Nccl,
    Burn,
}

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    results: PathBuf,
    #[arg(long)]
    message_file: PathBuf,
    #[arg(long)]
    gpus: u32,
    #[arg(long)]
    min_bus_gbs: f64,
    #[arg(required = true)]
    tests: Vec<Test>,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut verdicts = Vec::new();
        for test in &self.tests {
            let read = |suffix| {
                let path = self.results.join(format!("{test:?}.{suffix}").to_lowercase());
                let bytes = std::fs::read(&path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                anyhow::Ok(String::from_utf8_lossy(&bytes).into_owned())
            };
            let (output, exit_code) = (read("out")?, read("exit")?.trim().parse()?);
            println!("--- {test:?} ended with {exit_code}\n{output}");
            verdicts.push(match test {
                Test::Dcgm => validation::dcgm(&output, self.gpus),
                Test::Nccl => validation::nccl(&output, exit_code, self.min_bus_gbs),
                Test::Burn => validation::burn(&output, exit_code, self.gpus),
            });
        }
        verdicts.sort_by(|a, b| b.cmp(a));
        let parts = verdicts.iter().map(|verdict| match verdict {
            Verdict::Passed(text) => (0, text.as_str()),
            Verdict::Failed(text) => (FAILED, text.as_str()),
            Verdict::CouldNotRun(text) => (COULD_NOT_RUN, text.as_str()),
        });
        let (codes, texts): (Vec<_>, Vec<_>) = parts.unzip();
        std::fs::write(&self.message_file, texts.join(" "))?;
        Ok(ExitCode::from(codes[0] as u8))
    }
}
