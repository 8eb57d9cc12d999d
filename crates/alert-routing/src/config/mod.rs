//! Reads an alertmanager.yml, which may also hold receivers in our own form and maintenance windows.
//!
//! All that is wrong with a file is listed at once. Errors quote no values, since the file holds secrets.

mod integrations;
mod routes;
mod section;

use std::collections::{BTreeMap, BTreeSet};

use model::re2::{QUERY_BUDGET_BYTES, within_budget};
use model::yaml;
use routes::{InhibitRuleSection, RouteSection};
use section::{Reader, Section};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::payload::templates;
use crate::{MaintenanceWindow, NamedTimeInterval, Receiver, ReceiverGroup, Routing};

/// A file with the others that it names. A server reads no file by its path.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigFiles {
    pub config: String,
    /// By the path or the pattern that `config` gives.
    pub files: BTreeMap<String, String>,
}

/// What a file asks for. A section that it lacks is left as it is.
#[derive(Debug)]
pub struct Config {
    pub routing: Routing,
    pub receivers: Option<Vec<ListedReceiver>>,
    pub windows: Option<Vec<MaintenanceWindow>>,
    pub warnings: Vec<String>,
    /// The paths and patterns that it names, whether or not they were given.
    pub files: BTreeSet<String>,
}

#[derive(Debug)]
pub struct ListedReceiver {
    pub receiver: Receiver,
    /// It is in our own form, in which a secret that is left out stays.
    pub keeps_secrets: bool,
}

#[derive(Deserialize)]
struct File {
    global: Option<Map<String, Value>>,
    route: Option<RouteSection>,
    inhibit_rules: Option<Vec<InhibitRuleSection>>,
    receivers: Option<Vec<ReceiverSection>>,
    templates: Option<Vec<String>>,
    template_files: Option<BTreeMap<String, String>>,
    time_intervals: Option<Vec<NamedTimeInterval>>,
    mute_time_intervals: Option<Vec<NamedTimeInterval>>,
    maintenance_windows: Option<Vec<MaintenanceWindow>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct ReceiverSection {
    name: String,
    members: Option<Vec<String>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Config {
    /// `text` is YAML or JSON, or [`ConfigFiles`] as JSON. `stored` fills in the sections that it lacks, and
    /// `is_stored` tells whether a receiver exists already.
    pub fn parse(
        text: &str,
        stored: &Routing,
        is_stored: &dyn Fn(&str) -> bool,
    ) -> Result<Self, String> {
        let (config, mut problems) = match serde_json::from_str::<ConfigFiles>(text) {
            Ok(ConfigFiles { config, files }) => Self::read(&config, &files, stored),
            Err(_) => Self::read(text, &BTreeMap::new(), stored),
        }?;
        let is_listed = |name: &str| {
            config.receivers.iter().flatten().any(|listed| listed.receiver.name == name)
        };
        let missing = config.routing.check(|name| is_stored(name) || is_listed(name)).err();
        problems.extend(missing.iter().flat_map(|lines| lines.lines().map(str::to_owned)));
        match &problems[..] {
            [] => Ok(config),
            [only] => Err(only.clone()),
            all => Err(format!("{} things must change:\n- {}", all.len(), all.join("\n- "))),
        }
    }

    /// For a client, which sends them along.
    pub fn named_files(text: &str) -> BTreeSet<String> {
        let read = Self::read(text, &BTreeMap::new(), &Routing::default());
        read.map(|(config, _)| config.files).unwrap_or_default()
    }

    fn read(
        text: &str,
        files: &BTreeMap<String, String>,
        stored: &Routing,
    ) -> Result<(Self, Vec<String>), String> {
        let read = || {
            let file: File = serde_saphyr::from_str_with_options(text, yaml::options())
                .map_err(|error| yaml::describe(&error))?;
            if file.rest.contains_key("apiVersion") {
                return Err("this is a Kubernetes object: give the file that it holds, as with \
                    `kubectl get secret NAME -o jsonpath='{.data.alertmanager\\.yaml}' | base64 -d`"
                    .into());
            }
            let mut reader = Reader::new(files);
            let config = file.read(&mut reader, stored.clone());
            Ok((
                Self { warnings: reader.warnings, files: reader.named_files, ..config },
                reader.problems,
            ))
        };
        // Routes that nest as deep as is allowed need more than a thread's usual stack.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(16 << 20);
            let thread = thread.spawn_scoped(scope, || within_budget(QUERY_BUDGET_BYTES, read));
            thread
                .map_err(|cause| cause.to_string())?
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

impl Routing {
    /// The routes of a file that stands by itself.
    pub fn parse(text: &str) -> Result<Self, String> {
        Ok(Config::parse(text, &Self::default(), &|_| true)?.routing)
    }
}

impl File {
    fn read(self, reader: &mut Reader, mut routing: Routing) -> Config {
        let mut top = Section::new("", self.rest);
        top.ignore(
            reader,
            &["tracing", "event_recorder"],
            "it is about Alertmanager's own process",
        );
        let mut global = Section::new("global", self.global.unwrap_or_default());
        // `routing.route` is replaced together with what mutes it.
        let has_route = self.route.is_some();
        if !has_route && self.receivers.is_none() && self.maintenance_windows.is_none() {
            reader.problems.push("the file has no route, receivers or maintenance_windows".into());
        }
        if let Some(route) = self.route {
            routing.route = route.read(reader, "route");
        }
        if has_route || self.inhibit_rules.is_some() {
            let rules = self.inhibit_rules.into_iter().flatten().enumerate();
            routing.inhibit_rules = rules.map(|(at, rule)| rule.read(reader, at)).collect();
        }
        if has_route || self.time_intervals.is_some() || self.mute_time_intervals.is_some() {
            routing.time_intervals =
                self.time_intervals.into_iter().chain(self.mute_time_intervals).flatten().collect();
        }
        let resolve_timeout = global.text(reader, "resolve_timeout");
        if has_route || resolve_timeout.is_some() {
            routing.global.resolve_timeout =
                reader.period("global.resolve_timeout", resolve_timeout);
        }
        if self.templates.is_some() || self.template_files.is_some() {
            routing.template_files = self.template_files.unwrap_or_default();
            for pattern in self.templates.into_iter().flatten() {
                match reader.file(&pattern) {
                    Some(text) => drop(routing.template_files.insert(pattern, text)),
                    None => {
                        reader.warnings.push(format!("templates: no file was found for {pattern}"))
                    }
                }
            }
        }
        let library = templates::check_library(&routing.template_files, &mut reader.problems);
        let defaults = integrations::Defaults::read(reader, global, library);
        let receivers = self.receivers.map(|sections| {
            routing.receivers.retain(|group| {
                !has_route && sections.iter().all(|section| section.name != group.name)
            });
            read_receivers(reader, sections, &defaults, &mut routing.receivers)
        });
        for window in self.maintenance_windows.iter().flatten() {
            reader.problems.extend(
                window
                    .check()
                    .err()
                    .map(|cause| format!("maintenance window {}: {cause}", window.name)),
            );
        }
        reader.check_unique(
            "maintenance window",
            self.maintenance_windows.iter().flatten().map(|window| &window.name),
        );
        reader.problems.extend(routing.problems());
        top.finish(reader);
        Config {
            routing,
            receivers,
            windows: self.maintenance_windows,
            warnings: Vec::new(),
            files: BTreeSet::new(),
        }
    }
}

fn read_receivers(
    reader: &mut Reader,
    sections: Vec<ReceiverSection>,
    defaults: &integrations::Defaults,
    groups: &mut Vec<ReceiverGroup>,
) -> Vec<ListedReceiver> {
    reader.check_unique("receiver", sections.iter().map(|section| &section.name));
    let (mut listed, earlier_problems) = (Vec::new(), reader.problems.len());
    for ReceiverSection { name, members, mut rest } in sections {
        let path = format!("receivers[{name}]");
        if rest.contains_key("kind") {
            rest.insert("name".into(), name.into());
            match serde_json::from_value(rest.into()) {
                Ok(receiver) => listed.push(ListedReceiver { receiver, keeps_secrets: true }),
                Err(cause) => reader.problems.push(format!("{path}: {cause}")),
            }
            continue;
        }
        let receivers = integrations::read(reader, &name, Section::new(&path, rest), defaults);
        let names = receivers.iter().map(|receiver| receiver.name.clone());
        let members = Vec::from_iter(names.chain(members.into_iter().flatten()));
        if members != [name.as_str()] {
            groups.push(ReceiverGroup { name, members });
        }
        listed.extend(
            receivers.into_iter().map(|receiver| ListedReceiver { receiver, keeps_secrets: false }),
        );
    }
    if reader.problems.len() == earlier_problems {
        reader.check_unique("receiver", listed.iter().map(|listed| &listed.receiver.name));
    }
    listed
}
