//! Builds the web app, or takes the built files in `FLEETWATCH_CONSOLE_DIR`, and tells the crate where they are.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const PREBUILT: &str = "FLEETWATCH_CONSOLE_DIR";
const SOURCES: [&str; 8] = [
    ".npmrc",
    "index.html",
    "package-lock.json",
    "package.json",
    "public",
    "src",
    "tsconfig.json",
    "vite.config.ts",
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed={PREBUILT}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let built = match env::var_os(PREBUILT).filter(|dir| !dir.is_empty()) {
        Some(dir) => {
            println!("cargo::rerun-if-changed={}", dir.display());
            PathBuf::from(dir)
        }
        None => build(&out.join("web"))?,
    };
    ensure!(
        built.join("index.html").is_file(),
        "{} has no index.html: {PREBUILT} takes the absolute path of what `npm run build` wrote",
        built.display()
    );
    println!("cargo::rustc-env=CONSOLE_FILES={}", built.canonicalize()?.display());
    Ok(())
}

/// Works in a copy, since a build script may write only below `OUT_DIR`.
fn build(copy: &Path) -> Result<PathBuf> {
    let web = Path::new("web");
    for stale in ["public", "src"].map(|dir| copy.join(dir)).iter().filter(|dir| dir.exists()) {
        fs::remove_dir_all(stale)?;
    }
    for source in SOURCES.map(|source| web.join(source)) {
        println!("cargo::rerun-if-changed={}", source.display());
        for file in files(&source)? {
            let target = copy.join(file.strip_prefix(web)?);
            fs::create_dir_all(target.parent().unwrap_or(copy))?;
            fs::copy(&file, &target)?;
        }
    }
    let lock = fs::read(web.join("package-lock.json"))?;
    let installed = copy.join("node_modules/installed-lock.json");
    if !fs::read(&installed).is_ok_and(|installed| installed == lock) {
        npm(copy, &["ci", "--omit=dev", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    npm(copy, &["run", "build"])?;
    Ok(copy.join("dist"))
}

fn npm(dir: &Path, args: &[&str]) -> Result<()> {
    // Cargo reads a build script's standard output as instructions.
    let status = Command::new("npm").args(args).current_dir(dir).stdout(std::io::stderr()).status();
    let remedy = format!("the console needs Node.js 20.19 or later, or built files in {PREBUILT}");
    let status = status.with_context(|| format!("cannot run npm: {remedy}"))?;
    ensure!(status.success(), "`npm {}` failed: {remedy}", args.join(" "));
    Ok(())
}

fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))? {
        found.extend(files(&entry?.path())?);
    }
    found.sort();
    Ok(found)
}
