use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

/// A file system that can really be filled: 2 GiB of memory, on a temporary directory.
pub struct Tmpfs(TempDir);

impl Tmpfs {
    /// `None`, after saying that the test is skipped, for a user who may not mount.
    pub fn mount() -> Option<Self> {
        let dir = tempfile::tempdir().unwrap();
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=2g", "tmpfs"])
            .arg(dir.path())
            .output();
        let is_mounted = mount.is_ok_and(|output| output.status.success());
        if !is_mounted {
            fixtures::skip("the full-disk case needs the right to mount a tmpfs");
        }
        is_mounted.then(|| Self(dir))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub async fn fill_for(&self, outage: impl Future<Output = ()>) {
        let mut ballast: File = tempfile::tempfile_in(self.path()).unwrap();
        let block = vec![0; 8 << 20];
        while ballast.write_all(&block).is_ok() {}
        outage.await;
    }
}

impl Drop for Tmpfs {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(self.path()).output();
    }
}
