//! Keeps docs/reference in step with the code. `FLEETWATCH_WRITE_REFERENCE=1` rewrites the pages.
//!
//! The page of commands is made whole from `--help`. On the other pages the code gives each table's rows and first
//! columns. The remaining columns and the text around the tables are written in the page, and kept.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use harness::{Server, built_program, output_of};
use model::{ClusterSpec, Customer};
use serde_json::{Value, json};

use crate::commands::in_repository;
use crate::docs::text_files;

type Row = Vec<String>;

fn read(path: &str) -> String {
    fs::read_to_string(in_repository(path)).unwrap()
}

fn code(text: &str) -> String {
    format!("`{}`", text.replace('|', "\\|"))
}

fn line_of(row: &[String]) -> String {
    format!("| {} |\n", row.join(" | "))
}

fn cells_of(line: &str) -> Row {
    let line = line.replace("\\|", "\0");
    let cells = line[1..line.len() - 1].split('|');
    cells.map(|cell| cell.trim().replace('\0', "\\|")).collect()
}

/// Gives the page's tables these rows, in order. A row keeps the cells that were written for its first one.
fn with_tables(page: &str, tables: Vec<Vec<Row>>) -> String {
    let mut tables = tables.into_iter();
    let refreshed = page.trim_end().split("\n\n").map(|block| {
        if !block.starts_with('|') {
            return format!("{block}\n");
        }
        let old = Vec::from_iter(block.lines().map(cells_of));
        let mut table = String::from_iter(block.split_inclusive('\n').take(2));
        table = format!("{}\n", table.trim_end());
        for mut row in tables.next().unwrap() {
            let written = old[0].len() - row.len();
            match old[2..].iter().find(|cells| cells[0] == row[0]) {
                Some(cells) => row.extend_from_slice(&cells[cells.len() - written..]),
                None => row.resize(old[0].len(), String::new()),
            }
            table += &line_of(&row);
        }
        table
    });
    let page = Vec::from_iter(refreshed).join("\n");
    assert!(tables.next().is_none(), "a table is missing from:\n{page}");
    page
}

struct Help {
    about: String,
    usage: String,
    subcommands: Vec<String>,
    flags: Vec<Row>,
}

fn help(command: &str) -> Help {
    let mut words = command.split(' ');
    let mut program = Command::new(built_program(words.next().unwrap()));
    let text = output_of(program.args(words).arg("--help").env_clear());
    let (about, rest) = text.split_once("Usage: ").unwrap();
    let (usage, rest) = rest.split_once('\n').unwrap();
    let (mut section, mut subcommands) = ("", Vec::new());
    let mut flags = Vec::<(&str, String)>::new();
    for line in rest.lines().filter(|line| !line.trim().is_empty()) {
        let (name, meaning) = line.trim().split_once("  ").unwrap_or((line.trim(), ""));
        match line.len() - line.trim_start().len() {
            0 => section = line,
            _ if section == "Commands:" => subcommands.push(name.to_owned()),
            1..=6 => flags.push((name, meaning.trim().to_owned())),
            _ => flags.last_mut().unwrap().1 += &format!(" {}", line.trim()),
        }
    }
    subcommands.retain(|name| name != "help");
    flags.retain(|(name, _)| !name.ends_with("--help") && !name.ends_with("--version"));
    Help {
        about: Vec::from_iter(about.split_whitespace()).join(" "),
        usage: usage.to_owned(),
        subcommands,
        flags: flags.iter().map(|(name, meaning)| flag_row(name, meaning)).collect(),
    }
}

fn flag_row(name: &str, meaning: &str) -> Row {
    let mut meaning = meaning.to_owned();
    let mut take = |note: &str| {
        let start = meaning.find(note)?;
        let taken = String::from_iter(meaning.drain(start..=start + meaning[start..].find(']')?));
        Some(taken[note.len()..taken.len() - 1].trim_end_matches('=').to_owned())
    };
    let (variable, default) = (take("[env: "), take("[default: "));
    let meaning = Vec::from_iter(meaning.split_whitespace()).join(" ").replace('|', "\\|");
    vec![
        code(name),
        meaning,
        default.unwrap_or_default(),
        variable.as_deref().map(code).unwrap_or_default(),
    ]
}

/// Flags that many commands take are listed once, under the command that `shared` names.
fn describe(command: &str, shared: &[(&str, Vec<Row>)]) -> String {
    let Help { about, usage, subcommands, mut flags } = help(command);
    let level = "#".repeat(command.split(' ').count() + 1);
    let mut text = format!("\n{level} {command}\n\n{about}.\n");
    if subcommands.is_empty() {
        text += &format!("\n```\n{usage}\n```\n");
    }
    let mut others = shared.iter().take_while(|(owner, _)| *owner != command);
    let taken = others.find(|(_, rows)| rows.iter().all(|row| flags.contains(row)));
    if let Some((owner, rows)) = taken {
        flags.retain(|row| !rows.contains(row));
        if subcommands.is_empty() && *owner != shared[1].0 {
            text +=
                &format!("\nIt takes the flags of [`{owner}`](#{}).\n", owner.replace(' ', "-"));
        }
    }
    let unexplained = flags.iter().find(|row| row[1].is_empty());
    assert_eq!(unexplained, None, "`{command} --help` must say what this means");
    if !flags.is_empty() {
        text += "\n| Argument | Meaning | Default | Variable |\n|---|---|---|---|\n";
        text.extend(flags.iter().map(|row| line_of(row)));
    }
    text.extend(subcommands.iter().map(|name| describe(&format!("{command} {name}"), shared)));
    text
}

fn commands(page: &str) -> String {
    // The second has the flags of every client command, which the page's introduction says once for all.
    let shared = ["fleetwatch serve", "fleetwatch cluster", "fleetwatch move"]
        .map(|command| (command, help(command).flags));
    let programs = ["fleetwatch", "fleetwatch-agent", "fleetwatch-remediator"];
    let introduction = page.split("\n## ").next().unwrap();
    introduction.to_owned() + &programs.map(|program| describe(program, &shared)).concat()
}

/// The product's Rust files under these folders, without tests.
fn sources(folders: &[&str]) -> Vec<String> {
    let root = in_repository("");
    let files = folders.iter().flat_map(|folder| text_files(&root.join(folder)));
    let rust = files.filter(|(path, _)| {
        let path = path.strip_prefix(&root).unwrap().to_str().unwrap();
        path.ends_with(".rs") && !path.contains("/tests")
    });
    rust.map(|(_, text)| text).collect()
}

/// The names in capitals that are quoted where `Variables` are read.
fn variables_in(source: &str) -> BTreeSet<String> {
    const NOT_SETTINGS: [&str; 5] =
        ["FLEETWATCH_LOG", "HTTPS", "HTTPS_PROXY", "HTTP_PROXY", "KUBERNETES_SERVICE_HOST"];
    let lines = source.lines().filter(|line| !line.contains("#[arg("));
    let is_name = |text: &&str| {
        text.len() > 3
            && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
            && !text.starts_with("CARGO_")
            && !NOT_SETTINGS.contains(text)
    };
    lines.flat_map(|line| line.split('"')).filter(is_name).map(code).collect()
}

fn variables() -> Vec<Vec<Row>> {
    let read_in = |folder| {
        let readers = sources(&[folder]).into_iter().filter(|text| text.contains("Variables"));
        variables_in(&String::from_iter(readers))
    };
    let settings = read("crates/node-checks/src/settings.rs");
    let (of_both, of_checks) = settings.split_once("pub struct Settings").unwrap();
    let both = &variables_in(of_both) | &read_in("crates/in-cluster/src");
    let tables = [
        both.clone(),
        &read_in("services/agent/src") - &both,
        &variables_in(of_checks) - &both,
        &read_in("services/remediator/src") - &both,
    ];
    tables.map(|names| Vec::from_iter(names.into_iter().map(|name| vec![name]))).into()
}

fn metrics() -> Vec<Vec<Row>> {
    let mut found = BTreeMap::new();
    for source in sources(&["crates", "services"]) {
        for (at, _) in source.match_indices("\"fleetwatch_") {
            let (before, after) = source.split_at(at + 1);
            // A name in a list goes to the macro that follows the list.
            let place = |kind: &str| match before.ends_with(&format!("{kind}!(\"")) {
                true => Some(0),
                false => after.find(&format!("{kind}!(")),
            };
            let kinds = ["counter", "gauge", "histogram"].into_iter();
            if let Some((_, kind)) = kinds.filter_map(|kind| Some((place(kind)?, kind))).min() {
                found.insert(code(after.split('"').next().unwrap()), kind.to_owned());
            }
        }
    }
    vec![found.into_iter().map(|(name, kind)| vec![name, kind]).collect()]
}

fn conditions() -> Vec<Vec<Row>> {
    let catalog = read("crates/faults/catalog/conditions.csv");
    let mut verdicts = BTreeMap::new();
    for line in catalog.lines().filter(|line| !line.starts_with('#')).skip(1) {
        let [names, may_cordon, _, blame, action] = Vec::from_iter(line.split('|'))[..] else {
            panic!("{line}")
        };
        let may_cordon = if may_cordon == "true" { "yes" } else { "no" };
        let verdict = vec![may_cordon.to_owned(), format!("{blame}, {}", code(action))];
        verdicts.extend(names.split(' ').map(|name| (name, verdict.clone())));
    }
    let mut of_the_agent = Vec::new();
    for line in read("crates/node-checks/src/checks/mod.rs").lines() {
        let Some((state @ ("on" | "off"), rest)) = line.trim().split_once("(\"") else { continue };
        let quoted = Vec::from_iter(rest.split('"').step_by(2));
        let vendors = [("of(Nvidia)", ", NVIDIA"), ("of(Amd)", ", AMD")];
        let vendor = vendors.iter().find(|(call, _)| rest.contains(call)).map_or("", |it| it.1);
        let group = quoted.get(2).map(|group| format!(", group {}", code(group)));
        let check = format!("{state}{vendor}{}", group.unwrap_or_default());
        let verdict = verdicts.remove(quoted[0]).unwrap();
        of_the_agent.push([vec![code(quoted[0]), code(quoted[1]), check], verdict].concat());
    }
    let others = verdicts.into_iter().map(|(name, verdict)| [vec![code(name)], verdict].concat());
    vec![of_the_agent, others.collect()]
}

/// A row for each field of an OpenAPI schema, or of the schemas within it.
fn fields(document: &Value, schema: &Value, name: &str, default: &Value) -> Vec<Row> {
    if let Some(first) = schema["oneOf"].as_array().and_then(|choices| choices.first()) {
        return fields(document, first, name, default);
    }
    if let Some(reference) = schema["$ref"].as_str() {
        return fields(document, document.pointer(&reference[1..]).unwrap(), name, default);
    }
    if let Some(properties) = schema["properties"].as_object() {
        let mut rows = Vec::new();
        for (field, schema) in BTreeMap::from_iter(properties) {
            let path = format!("{name}.{field}");
            rows.extend(fields(document, schema, path.trim_start_matches('.'), &default[field]));
        }
        return rows;
    }
    let kind = match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap() {
        "array" => "list",
        "object" => "map",
        kind => kind,
    };
    let default = match default {
        Value::String(text) if name != "id" => code(text),
        Value::Number(_) | Value::Bool(_) => code(&default.to_string()),
        _ => String::new(),
    };
    vec![vec![code(name), kind.to_owned(), default]]
}

fn fleet_file(document: &Value) -> Vec<Vec<Row>> {
    let customer: Customer = serde_json::from_value(json!({"id": "a"})).unwrap();
    let cluster: ClusterSpec = serde_json::from_value(json!({"id": "a"})).unwrap();
    let defaults = [("Customer", json!(customer)), ("ClusterSpec", json!(cluster))];
    let schemas = &document["components"]["schemas"];
    defaults.map(|(name, default)| fields(document, &schemas[name], "", &default)).into()
}

#[tokio::test]
async fn the_reference_agrees_with_the_code_embedded_only() {
    let document = Server::builder().embedded().start().await.api.get("/api/openapi.json").await;
    let pages = [
        ("commands", None),
        ("variables", Some(variables())),
        ("fleet-file", Some(fleet_file(&document))),
        ("conditions", Some(conditions())),
        ("metrics", Some(metrics())),
    ];
    let mut problems = Vec::new();
    for (name, tables) in pages {
        let path = format!("docs/reference/{name}.md");
        let old = read(&path);
        let new = match tables {
            Some(tables) => {
                let new = with_tables(&old, tables);
                let bare = new.lines().filter(|line| line.ends_with("|  |"));
                problems.extend(bare.map(|row| format!("{path}: write the last cell of {row}")));
                new
            }
            None => commands(&old),
        };
        if std::env::var_os("FLEETWATCH_WRITE_REFERENCE").is_some() {
            fs::write(in_repository(&path), new).unwrap();
        } else if new != old {
            problems.push(format!(
                "{path} is stale: run `FLEETWATCH_WRITE_REFERENCE=1 scripts/test reference::`"
            ));
        }
    }
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}
