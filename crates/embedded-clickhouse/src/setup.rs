//! The engine's directory and command line. Only the owner can read what is in it.

use std::ffi::{CString, NulError};
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use ring::digest;

use crate::address::{Address, URL_FILE};
use crate::{Error, at};

pub const DATABASE: &str = "fleetwatch";

/// The engine runs `start.sql`, then waits for the end of its standard input. It must be run in `directory`, whose
/// path must be absolute: with a relative one it cannot fsync a part.
pub fn arguments(directory: &Path) -> Result<Vec<CString>, NulError> {
    let path = [b"--path=", directory.join("data").as_os_str().as_bytes()].concat();
    let others = "--config-file=config.xml --log-level=warning --logger.console \
                  --queries-file start.sql --queries-file /dev/stdin";
    [b"clickhouse", &path[..]]
        .into_iter()
        .chain(others.split(' ').map(str::as_bytes))
        .map(CString::new)
        .collect()
}

pub fn write(directory: &Path, address: &Address) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(at(directory))?;
    let password = hex::encode(digest::digest(&digest::SHA256, address.password.as_bytes()));
    let files = [
        ("config.xml", include_str!("config.xml").replace("PORT", &address.port.to_string())),
        ("users.xml", include_str!("users.xml").replace("PASSWORD_SHA256", &password)),
        ("start.sql", "SYSTEM START LISTEN HTTP".to_owned()),
        (URL_FILE, address.url(DATABASE)),
    ];
    for (name, content) in files {
        let (path, new) = (directory.join(name), directory.join("new"));
        OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(&new)
            .and_then(|mut file| file.write_all(content.as_bytes()))
            .and_then(|()| fs::rename(&new, &path))
            .map_err(at(&path))?;
    }
    Ok(())
}
