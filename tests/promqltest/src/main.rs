//! `promqltest DIRECTORY` runs each `.test` file there, and lists what failed and what was skipped and why.

mod check;
mod classic;
mod run;
mod script;
mod series;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use run::{Case, Status};

fn main() -> Result<ExitCode> {
    let directory = std::env::args_os().nth(1).context("usage: promqltest DIRECTORY")?;
    let files = run_directory(Path::new(&directory))?;
    for (file, cases) in &files {
        for Case { line, query, status } in cases {
            match status {
                Status::Passed => {}
                Status::Skipped(reason) => {
                    println!("skipped {file}:{line}: {query}\n    {reason}")
                }
                Status::Failed(cause) => println!("FAILED {file}:{line}: {query}\n    {cause}"),
            }
        }
    }
    let row = |name: &str, [passed, failed, skipped]: [usize; 3]| {
        println!("{name:<28}{passed:>5} passed {failed:>4} failed {skipped:>4} skipped");
    };
    files.iter().for_each(|(file, cases)| row(file, count(cases)));
    let total = count(files.iter().flat_map(|(_, cases)| cases));
    row("total", total);
    Ok(if total[1] == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run_directory(directory: &Path) -> Result<Vec<(String, Vec<Case>)>> {
    let entries = directory.read_dir().with_context(|| format!("cannot list {directory:?}"))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "test"));
    ensure!(!paths.is_empty(), "{directory:?} holds no .test file");
    paths.sort();
    let run_file = |path: &PathBuf| {
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
        Ok((path.file_name().unwrap_or_default().display().to_string(), run::run(&text)))
    };
    paths.iter().map(run_file).collect()
}

/// Passed, failed and skipped.
fn count<'a>(cases: impl IntoIterator<Item = &'a Case>) -> [usize; 3] {
    let mut counts = [0; 3];
    for case in cases {
        counts[match case.status {
            Status::Passed => 0,
            Status::Failed(_) => 1,
            Status::Skipped(_) => 2,
        }] += 1;
    }
    counts
}
