//! Follows a page of the manual, one section at a time. It runs the blocks marked `sh`, and leaves out those marked
//! `bash`, in which a reader sets the variables that the test sets here.

use std::fs;
use std::path::Path;
use std::process::Command;

use harness::{Process, built_program, output_of, tools};

use crate::commands::in_repository;

pub struct Guide {
    text: String,
    variables: Vec<(&'static str, String)>,
    /// The sections that have been followed.
    followed: usize,
    /// Before `folder`, so that they end before it is deleted.
    background: Vec<Process>,
    pub folder: tempfile::TempDir,
}

impl Guide {
    pub fn open(page: &str, mut variables: Vec<(&'static str, String)>) -> Self {
        let folder_of = |program: &Path| program.parent().unwrap().display().to_string();
        let path = [
            folder_of(&built_program("fleetwatch")),
            folder_of(&tools::program("vmagent")),
            std::env::var("PATH").unwrap(),
        ];
        variables.push(("PATH", path.join(":")));
        Self {
            text: fs::read_to_string(in_repository(page)).unwrap(),
            variables,
            followed: 0,
            background: Vec::new(),
            folder: tempfile::tempdir().unwrap(),
        }
    }

    /// Follows the next section, and gives what its commands printed. A block that is one command and `&` runs until
    /// the guide is dropped.
    pub fn follow(&mut self, title: &str) -> String {
        self.followed += 1;
        let heading = self.section().lines().next().unwrap();
        assert!(heading.contains(title), "{heading}");
        let mut printed = String::new();
        for block in self.blocks("sh\n") {
            match block.strip_suffix(" &\n") {
                Some(command) => {
                    let process = Process::spawn(&mut self.bash(&format!("exec {command}")));
                    self.background.push(process);
                }
                None => printed += &self.shell(&block),
            }
        }
        printed
    }

    /// The YAML of the section that was followed last, with the variables filled in.
    pub fn yaml(&self) -> String {
        self.variables.iter().fold(self.blocks("yaml\n").concat(), |yaml, (name, value)| {
            yaml.replace(&format!("${name}"), value)
        })
    }

    pub fn is_finished(&self) -> bool {
        self.text.matches("\n## ").count() == self.followed
    }

    pub fn shell(&self, script: &str) -> String {
        tokio::task::block_in_place(|| output_of(&mut self.bash(script)))
    }

    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    fn section(&self) -> &str {
        self.text.split("\n## ").nth(self.followed).unwrap()
    }

    fn blocks(&self, language: &str) -> Vec<String> {
        let blocks = self.section().split("```").filter_map(|block| block.strip_prefix(language));
        blocks.map(str::to_owned).collect()
    }

    fn bash(&self, script: &str) -> Command {
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script])
            .current_dir(&self.folder)
            .envs(self.variables.iter().cloned());
        bash
    }
}
