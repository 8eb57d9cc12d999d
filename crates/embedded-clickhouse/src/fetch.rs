//! Finds the engine's library, and fetches it once into the user's cache.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ring::digest;

use crate::{Error, at};

const VERSION: &str = "26.7.3-stable.1";
const LIBRARY: &str = "libchdb.so";
/// That of Linux on x86-64. It only scales the progress bar.
const ARCHIVE_BYTES: u64 = 177_817_999;

struct Package {
    platform: &'static str,
    /// Without one, the archive is checked only by npm, against the hash that the registry gives.
    sha512: Option<&'static str>,
}

impl Package {
    fn for_this_machine() -> Result<Self, Error> {
        let (platform, sha512) = match (OS, ARCH) {
            ("linux", "x86_64") => (
                "linux-x64-gnu",
                Some(
                    "5cff7b98caa7739b59a4a432c11f0dedc2d3b073624e61ebdf4a42e66ce8de35\
                     a6ba48ca9f62016bad1cd81fe059435cb858ce3235a8a2b408082a81563e70a7",
                ),
            ),
            ("linux", "aarch64") => ("linux-arm64-gnu", None),
            ("macos", "aarch64") => ("darwin-arm64", None),
            ("macos", "x86_64") => ("darwin-x64", None),
            _ => return Err(Error::Platform(format!("{OS} on {ARCH}"))),
        };
        Ok(Self { platform, sha512 })
    }
}

/// The library beside this program, or else the one in the cache. Blocks while it is fetched.
pub fn library() -> Result<PathBuf, Error> {
    let beside = std::env::current_exe().map(|program| program.with_file_name(LIBRARY));
    if let Some(beside) = beside.ok().filter(|path| path.exists()) {
        return Ok(beside);
    }
    let package = Package::for_this_machine()?;
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .ok_or_else(|| Error::Fetch("neither XDG_CACHE_HOME nor HOME is set".into()))?;
    let directory = cache.join(format!("fleetwatch/engine-{VERSION}-{}", package.platform));
    install(&directory, package.sha512, |into| download(&package, into))
}

/// The library appears by a rename, so one that exists is whole. A lock makes a second process wait for the first.
fn install(
    directory: &Path,
    sha512: Option<&str>,
    download: impl FnOnce(&Path) -> Result<PathBuf, Error>,
) -> Result<PathBuf, Error> {
    let library = directory.join(LIBRARY);
    if library.exists() {
        return Ok(library);
    }
    fs::create_dir_all(directory).map_err(at(directory))?;
    let lock = File::create(directory.join("lock")).map_err(at(directory))?;
    lock.lock().map_err(at(directory))?;
    if library.exists() {
        return Ok(library);
    }

    let partial = directory.join("partial");
    if partial.exists() {
        fs::remove_dir_all(&partial).map_err(at(&partial))?;
    }
    fs::create_dir(&partial).map_err(at(&partial))?;
    let archive = download(&partial)?;
    let found = hash(&archive).map_err(at(&archive))?;
    match sha512 {
        Some(expected) if expected != found => {
            return Err(Error::Hash { found, expected: expected.to_owned() });
        }
        Some(_) => {}
        None => tracing::warn!(sha512 = found, "no hash is pinned for this platform's engine"),
    }
    let unpacked = partial.join(LIBRARY);
    unpack(&archive, &unpacked).map_err(at(&archive))?;
    fs::rename(&unpacked, &library).map_err(at(&library))?;
    fs::remove_dir_all(&partial).map_err(at(&partial))?;
    Ok(library)
}

fn download(package: &Package, into: &Path) -> Result<PathBuf, Error> {
    let name = format!("@chdb/lib-{}@{VERSION}", package.platform);
    tracing::info!(package = name, "fetching the embedded ClickHouse, once");
    let (cache, log) = (into.join("npm"), into.join("npm.log"));
    let mut npm = Command::new("npm")
        .args(["pack", &name, "--ignore-scripts", "--loglevel=error", "--cache"])
        .arg(&cache)
        .current_dir(into)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log).map_err(at(&log))?)
        .spawn()
        .map_err(|cause| Error::Fetch(format!("npm did not run: {cause}")))?;

    // npm reports no progress, but its cache grows as the archive arrives.
    let bar = progress("Fetching ClickHouse", ARCHIVE_BYTES);
    let status = loop {
        if let Some(status) = npm.try_wait().map_err(at(into))? {
            break status;
        }
        bar.set_position(bytes_under(&cache).min(ARCHIVE_BYTES));
        std::thread::sleep(Duration::from_millis(100));
    };
    if !status.success() {
        let said = fs::read_to_string(&log).map_err(at(&log))?;
        let said = said.lines().take(3).collect::<Vec<_>>().join(" ");
        return Err(Error::Fetch(format!("`npm pack {name}` failed ({said})")));
    }
    Ok(into.join(format!("chdb-lib-{}-{VERSION}.tgz", package.platform)))
}

fn bytes_under(directory: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_file() => metadata.len(),
        _ => bytes_under(&entry.path()),
    };
    fs::read_dir(directory).into_iter().flatten().flatten().map(size).sum()
}

fn hash(archive: &Path) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(archive)?);
    let mut context = digest::Context::new(&digest::SHA512);
    while let bytes @ [_, ..] = file.fill_buf()? {
        context.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hex::encode(context.finish()))
}

fn unpack(archive: &Path, library: &Path) -> io::Result<()> {
    let file = File::open(archive)?;
    let bar = progress("Unpacking ClickHouse", file.metadata()?.len());
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(bar.wrap_read(file)));
    for entry in archive.entries()? {
        let entry = entry?;
        if entry.path()?.file_stem() == Path::new(LIBRARY).file_stem() {
            let mut file = File::create(library)?;
            io::copy(&mut BufReader::with_capacity(1 << 20, entry), &mut file)?;
            return file.sync_all();
        }
    }
    Err(io::Error::other(format!("it holds no {LIBRARY}")))
}

fn progress(action: &'static str, bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(bytes).with_style(style).with_message(action);
    bar.with_finish(ProgressFinish::AndClear)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn archive(into: &Path) -> Result<PathBuf, Error> {
        let path = into.join("engine.tgz");
        let gzip = flate2::write::GzEncoder::new(File::create(&path).unwrap(), Default::default());
        let mut tar = tar::Builder::new(gzip);
        for (name, content) in [("package/index.js", "script"), ("package/libchdb.so", "library")] {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            tar.append_data(&mut header, name, content.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap();
        Ok(path)
    }

    #[test]
    fn simultaneous_fetches_download_once_and_all_get_the_whole_library() {
        let cache = tempfile::tempdir().unwrap();
        let sha512 = hex::encode(digest::digest(
            &digest::SHA512,
            &fs::read(archive(cache.path()).unwrap()).unwrap(),
        ));
        let downloads = AtomicUsize::new(0);
        let fetch = || {
            let library = install(cache.path(), Some(&sha512), |into| {
                downloads.fetch_add(1, Ordering::Relaxed);
                std::thread::sleep(Duration::from_millis(50));
                archive(into)
            });
            assert_eq!(fs::read(library.unwrap()).unwrap(), b"library");
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(fetch))));
        assert_eq!(downloads.into_inner(), 1);
    }

    #[test]
    fn an_archive_with_another_hash_installs_nothing_and_can_be_fetched_again() {
        let cache = tempfile::tempdir().unwrap();
        assert!(matches!(install(cache.path(), Some("00"), archive), Err(Error::Hash { .. })));
        assert!(!cache.path().join(LIBRARY).exists());
        assert!(install(cache.path(), None, archive).unwrap().exists());
    }
}
