//! Every link in a Markdown file, and every mention of a page of the manual in any other file, leads somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use crate::commands::in_repository;

const NOT_OURS: [&str; 7] =
    [".git", "target", "node_modules", "build", "dist", "corpus", "fleetwatch-data"];

/// The text files under a folder of the repository, with their text.
pub fn text_files(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut files = Vec::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() && !NOT_OURS.iter().any(|name| entry.file_name() == *name) {
            files.extend(text_files(&path));
        } else if kind.is_file() {
            files.extend(fs::read_to_string(&path).map(|text| (path, text)));
        }
    }
    files
}

fn outside_code_blocks(markdown: &str) -> impl Iterator<Item = &str> {
    markdown.split("```").step_by(2)
}

/// As GitHub makes them from headings.
fn anchors(markdown: &str) -> Vec<String> {
    let lines = outside_code_blocks(markdown).flat_map(str::lines);
    let headings = lines.filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    headings.map(anchor).collect()
}

fn links(markdown: &str) -> Vec<&str> {
    let after_labels = outside_code_blocks(markdown).flat_map(|text| text.split("](").skip(1));
    let targets = after_labels.filter_map(|rest| rest.split(')').next());
    targets.filter(|target| !target.contains("://")).collect()
}

/// Paths from the repository's root. One that follows a slash is part of somebody else's URL.
fn mentions(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"/.-_#".contains(c));
    let paths = words.map(|word| word.trim_start_matches("../").trim_end_matches('.'));
    paths.filter(|path| path.starts_with("docs/") && path.contains(".md")).collect()
}

fn leads_somewhere(from: &Path, folder: &Path, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { from.to_owned() } else { folder.join(path) };
    let has_anchor = |text: String| anchors(&text).iter().any(|own| own == anchor);
    target.exists() && (anchor.is_empty() || fs::read_to_string(target).is_ok_and(has_anchor))
}

#[test]
fn every_link_and_anchor_leads_somewhere() {
    let root = in_repository("").canonicalize().unwrap();
    let (mut checked, mut broken) = (0, Vec::new());
    for (file, text) in text_files(&root) {
        let mut found = Vec::from_iter(mentions(&text).into_iter().map(|link| (&*root, link)));
        if file.extension().is_some_and(|extension| extension == "md") {
            found.extend(links(&text).into_iter().map(|link| (file.parent().unwrap(), link)));
        }
        checked += found.len();
        found.retain(|(folder, link)| !leads_somewhere(&file, folder, link));
        broken.extend(found.iter().map(|(_, link)| format!("{}: {link}", file.display())));
    }
    assert!(checked > 100, "only {checked} links were found");
    assert!(broken.is_empty(), "\n{}", broken.join("\n"));
}

#[test]
fn the_readme_lists_every_page() {
    let readme = fs::read_to_string(in_repository("README.md")).unwrap();
    let listed = mentions(&readme);
    for (page, _) in text_files(&in_repository("docs")) {
        assert!(listed.iter().any(|path| page.ends_with(path)), "{}", page.display());
    }
}
