//! The replicas of one shard, with ZooKeeper. The embedded engine cannot serve parts to another, so their tables are
//! created as in production, and then stay read-only.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Process, Shard, free_port, tools};

pub struct Replicas {
    pub servers: Vec<Shard>,
    zookeeper: Process,
    port: u16,
    command: Command,
    _dir: TempDir,
}

impl Replicas {
    /// Starts `running` of the shard's two.
    pub async fn start(parent: &Path, running: usize) -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), free_port());
        let config = format!(
            "dataDir=./data\nclientPort={port}\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\nforceSync=no\n"
        );
        std::fs::write(dir.path().join("zoo.cfg"), config).unwrap();
        let mut command = Command::new("java");
        command.current_dir(&dir).args([
            "-Xmx128m",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-cp",
        ]);
        command.arg(tools::system("/usr/share/java/zookeeper.jar"));
        command.args(["org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"]);
        let mut zookeeper = Process::spawn(&mut command);
        zookeeper.listening_on(port).await;

        let (ports, mut servers) = ([free_port(), free_port()], Vec::new());
        for (index, own) in ports.into_iter().enumerate().take(running) {
            let more = format!(
                "<zookeeper><node><host>127.0.0.1</host><port>{port}</port></node></zookeeper>\
                 <macros><shard>1</shard><replica>replica-{index}</replica></macros>"
            );
            servers
                .push_mut(Shard::spawn(
                    &crate::builder::built_program("fleetwatch"),
                    parent,
                    own,
                    &[&ports],
                    &more,
                ))
                .ready()
                .await;
        }
        Self { servers, zookeeper, port, command, _dir: dir }
    }

    /// After SIGKILL.
    pub async fn restart_zookeeper(&mut self) {
        self.zookeeper.put(0, &mut self.command);
        self.zookeeper.listening_on(self.port).await;
    }
}
