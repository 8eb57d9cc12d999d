//! The customer's policy, from environment variables that the controller cannot change.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use model::time::SECOND_MS;
use node_checks::{Variables, Vendor};
use remediation::{Action, Policy, Rule};
use serde::Deserialize;
use url::Url;

use crate::kubernetes::pools::Pool;

const SKIPPED_NAMESPACES: [&str; 4] =
    ["kube-system", "kube-public", "kube-node-lease", "gpu-operator"];

pub struct Settings {
    pub policy: Policy,
    pub prefix: String,
    pub vendor: Vendor,
    /// For a cluster without a `NodePool`, and for what one leaves out.
    pub default_pool: Pool,
    pub skipped_namespaces: Vec<String>,
    pub own_node: Option<String>,
    pub lease: Duration,
    /// Its URL and its secret.
    pub webhook: Option<(Url, String)>,
    pub dcgm_level: u8,
    pub runs_nccl: bool,
    pub runs_burn: bool,
    pub pull_secrets: Vec<String>,
    pub own_image: String,
    pub repair_image: String,
    pub dcgm_image: String,
    pub pytorch_image: String,
}

fn parsed<T: FromStr>(
    variables: &Variables,
    name: &str,
    remedy: impl Display,
) -> Result<Option<T>> {
    let parse = |text: &str| text.parse().map_err(|_| variables.invalid(name, remedy.to_string()));
    Ok(variables.text(name).map(parse).transpose()?)
}

impl Settings {
    pub fn new(variables: &Variables) -> Result<Self> {
        let vendor = variables.vendor()?.unwrap_or(Vendor::Nvidia);
        let pytorch_image = match vendor {
            Vendor::Nvidia => "nvcr.io/nvidia/pytorch:25.01-py3",
            Vendor::Amd => "docker.io/rocm/pytorch:latest",
        };
        let default_pool = Pool {
            node_selector: variables.gpu_node_selector()?,
            desired_healthy: variables.number("DESIRED_HEALTHY", 0..=1_000_000)?,
            expected_gpus: variables.number("EXPECTED_GPUS", 1..=1024)?,
            min_bus_bandwidth_gbs: variables.number("NCCL_MIN_BUS_GBS", 0.0..=100_000.0)?,
        };
        let webhook = webhook(variables)?;
        let image = |name, default: &str| {
            let mirrored = variables.text("IMAGE_MIRROR").zip(default.split_once('/'));
            let mirrored = mirrored
                .map(|(mirror, (_, path))| format!("{}/{path}", mirror.trim_end_matches('/')));
            variables.text(name).map(str::to_owned).or(mirrored).unwrap_or(default.to_owned())
        };
        let mut skipped_namespaces = variables.list("SKIP_NAMESPACES");
        skipped_namespaces.extend(SKIPPED_NAMESPACES.map(str::to_owned));
        Ok(Self {
            policy: Policy { has_webhook: webhook.is_some(), ..policy(variables)? },
            prefix: variables.prefix()?,
            vendor,
            default_pool,
            skipped_namespaces,
            own_node: variables.text("NODE_NAME").map(str::to_owned),
            lease: Duration::from_secs(variables.number("LEASE_SECONDS", 3..=300)?.unwrap_or(15)),
            webhook,
            dcgm_level: variables.number("DCGM_DIAG_LEVEL", 2..=3)?.unwrap_or(2),
            runs_nccl: vendor == Vendor::Nvidia && variables.flag("VALIDATE_NCCL")?.unwrap_or(true),
            // AMD has no other test.
            runs_burn: variables.flag("VALIDATE_BURN")?.unwrap_or(false) || vendor == Vendor::Amd,
            pull_secrets: variables.list("PULL_SECRETS"),
            own_image: image("REMEDIATOR_IMAGE", "fleetwatch-remediator"),
            repair_image: image("REPAIR_IMAGE", "docker.io/library/busybox:1.37"),
            dcgm_image: image("DCGM_IMAGE", "nvcr.io/nvidia/cloud-native/dcgm:4.2.3-1-ubuntu22.04"),
            pytorch_image: image("PYTORCH_IMAGE", pytorch_image),
        })
    }

    pub fn gpu_resource(&self) -> &'static str {
        if self.vendor == Vendor::Amd { "amd.com/gpu" } else { "nvidia.com/gpu" }
    }

    /// Of our taint, or one of our annotations.
    pub fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

fn webhook(variables: &Variables) -> Result<Option<(Url, String)>> {
    let Some(url) = variables.text("PROVIDER_WEBHOOK_URL") else { return Ok(None) };
    // The URL may hold a secret, so no error quotes it.
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let both = url.zip(variables.text("PROVIDER_WEBHOOK_SECRET").map(str::to_owned));
    ensure!(
        both.is_some(),
        "PROVIDER_WEBHOOK_URL must be an http(s) URL, and needs PROVIDER_WEBHOOK_SECRET"
    );
    Ok(both)
}

fn policy(variables: &Variables) -> Result<Policy> {
    let default = Policy::default();
    let remediates =
        match variables.text("NODE_HEALTH_MODE").map(str::to_ascii_lowercase).as_deref() {
            None | Some("remediate") => true,
            Some("detect") => false,
            Some(_) => {
                return Err(variables
                    .invalid("NODE_HEALTH_MODE", "give detect or remediate")
                    .into());
            }
        };
    let actions = match variables.list("ALLOWED_ACTIONS") {
        _ if variables.text("ALLOWED_ACTIONS").is_none() => Ok(default.actions),
        names => names.iter().map(|name| name.parse()).chain([Ok(Action::Person)]).collect(),
    };
    let flag = |name| anyhow::Ok(variables.flag(name)?.unwrap_or(false));
    Ok(Policy {
        remediates,
        mode: parsed(variables, "REMEDIATION_MODE", "give Provider or InCluster")?
            .unwrap_or(default.mode),
        drain: parsed(variables, "DRAIN_POLICY", "give auto, askApproval or never")?
            .unwrap_or(default.drain),
        actions: actions.map_err(|remedy| variables.invalid("ALLOWED_ACTIONS", remedy))?,
        has_redfish: flag("REDFISH")?,
        has_webhook: false,
        max_unavailable: parsed(
            variables,
            "MAX_UNAVAILABLE",
            "give a number of nodes, or a share such as 10%",
        )?
        .unwrap_or(default.max_unavailable),
        max_reboots: variables
            .number("MAX_REBOOTS_PER_DAY", 0..=10)?
            .unwrap_or(default.max_reboots),
        hold_ms: variables
            .number("HOLD_SECONDS", 0..=86_400)?
            .map_or(default.hold_ms, |seconds| seconds * SECOND_MS),
        takes_proposals: flag("BACKEND_PROPOSALS")?,
        takes_approvals: flag("BACKEND_APPROVALS")?,
        rules: rules(variables.text("REMEDIATION_CONDITIONS").unwrap_or("{}"))
            .map_err(|error| variables.invalid("REMEDIATION_CONDITIONS", format!("{error:#}")))?,
    })
}

/// What is left out stays as it is by default.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RuleSetting {
    taint: Option<bool>,
    drain: Option<bool>,
    hold_for: Option<String>,
    hold_after_reboot: Option<String>,
}

fn rules(json: &str) -> Result<BTreeMap<String, Option<Rule>>> {
    let milliseconds = |text: &str| {
        let duration: jiff::SignedDuration = text.parse()?;
        ensure!(
            (0..=24).contains(&duration.as_hours()) && !duration.is_negative(),
            "{text} is not from 0s to 24h"
        );
        Ok(duration.as_millis() as i64)
    };
    let mut rules = BTreeMap::new();
    for (name, setting) in serde_json::from_str::<BTreeMap<String, Option<RuleSetting>>>(json)? {
        let name = name.rsplit('/').next().unwrap_or_default();
        let name = node_checks::condition_names()
            .find(|known| known.eq_ignore_ascii_case(name))
            .unwrap_or(name);
        let is_new = setting.as_ref().is_some_and(|setting| setting.taint == Some(true));
        let is_known = node_checks::condition_names().any(|known| known == name)
            || Policy::default().rule(name).is_some();
        ensure!(
            is_new || is_known,
            "{name} is not a known condition; for one of your own, set taint to true"
        );
        let is_armed =
            |setting: &RuleSetting| setting.taint.unwrap_or(Policy::default().rule(name).is_some());
        let Some(setting) = setting.filter(is_armed) else {
            rules.insert(name.to_owned(), None);
            continue;
        };
        let mut rule = Rule::of(name);
        rule.drain = setting.drain.unwrap_or(rule.drain);
        if let Some(text) = setting.hold_for {
            (rule.action, rule.cool_ms) = (Action::Cool, milliseconds(&text)?);
        }
        if let Some(text) = setting.hold_after_reboot {
            rule.hold_after_reboot_ms = milliseconds(&text)?;
        }
        rules.insert(name.to_owned(), Some(rule));
    }
    Ok(rules)
}
