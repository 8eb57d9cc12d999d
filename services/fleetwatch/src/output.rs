//! What commands print. Customers' text passes through here, so it never carries a control character to a terminal.

use std::fmt::{self, Display};
use std::io::{ErrorKind, IsTerminal, Write, stdin, stdout};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

#[derive(Debug)]
pub struct ReaderGone;

impl Display for ReaderGone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output was closed")
    }
}

impl std::error::Error for ReaderGone {}

fn printable(text: impl Display) -> String {
    text.to_string().replace(|c: char| c.is_control() && c != '\n', " ")
}

/// Prints text and a line break.
pub fn line(text: impl Display) -> Result<()> {
    write(&mut stdout(), (printable(text) + "\n").as_bytes())
}

/// The same on standard error, for what is not the answer.
pub fn note(text: impl Display) {
    eprintln!("{}", printable(text));
}

/// Shows on a terminal that work goes on, until it is dropped.
pub fn progress(what: &str, template: &str) -> ProgressBar {
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = ProgressBar::new_spinner()
        .with_style(style)
        .with_message(what.to_owned())
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

/// Asks before something is deleted.
pub fn confirm(loss: &str) -> Result<()> {
    ensure!(stdin().is_terminal(), "{loss}: add --yes to go on");
    eprint!("{loss}. Go on? [y/N] ");
    let answer = stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
    Ok(())
}

pub fn write(out: &mut impl Write, bytes: &[u8]) -> Result<()> {
    match out.write_all(bytes) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ReaderGone.into()),
        outcome => Ok(outcome?),
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// Keeps the order of its fields.
pub fn pretty_json(text: &[u8]) -> Result<()> {
    let mut pretty = Vec::new();
    let (mut from, mut to) =
        (serde_json::Deserializer::from_slice(text), serde_json::Serializer::pretty(&mut pretty));
    serde_transcode::transcode(&mut from, &mut to)?;
    line(String::from_utf8(pretty)?)
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let rows: Vec<_> = std::iter::once(header.map(str::to_owned)).chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    for row in rows {
        let mut text = String::new();
        for (cell, width) in row.iter().zip(widths) {
            text.push_str(&cell.replace('\n', " "));
            text.push_str(&" ".repeat(width + 2 - cell.chars().count()));
        }
        line(text.trim_end())?;
    }
    Ok(())
}

/// A cell that may have nothing to show.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

/// An error and its causes, without the causes that a message already quotes.
pub fn error_chain(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
