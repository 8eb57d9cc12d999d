use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

const LINES_SHOWN_ON_FAILURE: usize = 25;

/// A child, or several that make up one service, killed when dropped. If the test is failing, the end of their output
/// is shown.
pub struct Process {
    children: Vec<Child>,
    name: String,
    output: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with(command, Stdio::null())
    }

    pub fn spawn_with(command: &mut Command, input: Stdio) -> Self {
        let name = command.get_program().to_string_lossy().into_owned();
        let mut process =
            Self { children: Vec::new(), name, output: NamedTempFile::new().unwrap() };
        process.children.push(process.start(command.stdin(input)));
        process
    }

    fn start(&self, command: &mut Command) -> Child {
        let sink = || self.output.as_file().try_clone().unwrap();
        command.stdout(sink()).stderr(sink()).spawn().unwrap()
    }

    /// Starts a child as the next one, or in place of the one at `index`, after SIGKILL.
    pub(crate) fn put(&mut self, index: usize, command: &mut Command) {
        if index < self.children.len() {
            self.kill_one(index);
            self.children.remove(index).wait().unwrap();
        }
        self.children.insert(index, self.start(command.stdin(Stdio::null())));
    }

    /// The first child's.
    pub fn id(&self) -> u32 {
        self.children[0].id()
    }

    pub fn ids(&self) -> Vec<u32> {
        self.children.iter().map(Child::id).collect()
    }

    /// Standard output and standard error so far.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.output.path()).unwrap()).into_owned()
    }

    /// Once all have ended: a failure if there was one.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let statuses = self.children.iter_mut().map(|child| child.try_wait().unwrap());
        statuses.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(ExitStatus::success)
    }

    pub async fn wait(&mut self) -> ExitStatus {
        crate::eventually("a process to exit", async || self.exit_status()).await
    }

    /// Sends SIGTERM and waits.
    pub async fn stop(&mut self) -> ExitStatus {
        for child in &mut self.children {
            if child.try_wait().unwrap().is_none() {
                kill_process(Pid::from_child(child), Signal::TERM).unwrap();
            }
        }
        self.wait().await
    }

    pub async fn stop_one(&mut self, index: usize) {
        let child = &mut self.children[index];
        kill_process(Pid::from_child(child), Signal::TERM).unwrap();
        crate::eventually("a process to exit", async || child.try_wait().unwrap()).await;
    }

    /// Sends SIGKILL and waits.
    pub fn kill(&mut self) {
        (0..self.children.len()).for_each(|index| self.kill_one(index));
    }

    pub fn kill_one(&mut self, index: usize) {
        let _ = self.children[index].kill();
        let _ = self.children[index].wait();
    }

    /// Waits until a GET of `url` succeeds.
    pub async fn ready_at(&mut self, url: &str) {
        self.one_ready_at(0, url).await;
    }

    pub(crate) async fn one_ready_at(&mut self, index: usize, url: &str) {
        let http = crate::http_client().build().unwrap();
        crate::until(url, async || {
            self.assert_running(index);
            http.get(url).send().await.is_ok_and(|response| response.status().is_success())
        })
        .await;
    }

    pub async fn listening_on(&mut self, port: u16) {
        crate::until("a port to open", async || {
            self.assert_running(0);
            TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()
        })
        .await;
    }

    fn assert_running(&mut self, index: usize) {
        assert_eq!(self.children[index].try_wait().unwrap(), None, "{} exited", self.name);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            eprintln!(
                "--- {}\n{}",
                self.name,
                lines[lines.len().saturating_sub(LINES_SHOWN_ON_FAILURE)..].join("\n")
            );
        }
    }
}

/// What a command that must succeed prints.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}
