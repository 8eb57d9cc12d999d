//! The checks' settings, which are environment variables.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::str::FromStr;

use model::time::{MINUTE_MS, SECOND_MS};
use serde::{Deserialize, Serialize};

use crate::checks::{CHECKS, Check};

#[derive(Debug, thiserror::Error)]
#[error("{name} is {value:?}: {remedy}")]
pub struct InvalidSetting {
    name: String,
    value: String,
    remedy: String,
}

type Result<T> = std::result::Result<T, InvalidSetting>;

/// An empty variable is one that is not set.
#[derive(Debug, Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Variables {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Variables {
    pub fn text(&self, name: &str) -> Option<&str> {
        Some(self.0.get(name)?.trim().trim_matches(['"', '\''])).filter(|text| !text.is_empty())
    }

    pub fn invalid(&self, name: &str, remedy: impl Into<String>) -> InvalidSetting {
        let value = self.text(name).unwrap_or_default().to_owned();
        InvalidSetting { name: name.to_owned(), value, remedy: remedy.into() }
    }

    pub fn number<T>(&self, name: &str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: FromStr + PartialOrd + std::fmt::Debug,
    {
        let parse = |text: &str| {
            text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
                self.invalid(
                    name,
                    format!("give a number from {:?} to {:?}", range.start(), range.end()),
                )
            })
        };
        self.text(name).map(parse).transpose()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        let parse = |text: &str| match text.to_ascii_lowercase().as_str() {
            "true" | "on" | "yes" | "1" => Ok(true),
            "false" | "off" | "no" | "0" => Ok(false),
            _ => Err(self.invalid(name, "give true or false")),
        };
        self.text(name).map(parse).transpose()
    }

    /// With commas or spaces between its items.
    pub fn list(&self, name: &str) -> Vec<String> {
        let items = self.text(name).unwrap_or_default().split([',', ' ', '\n', '\r', '\t']);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// A list of `name=value`.
    pub fn pairs(&self, name: &str) -> Result<Vec<(String, String)>> {
        let split = |item: &String| {
            let pair = item.split_once('=').filter(|pair| !pair.0.is_empty() && !pair.1.is_empty());
            let (key, value) =
                pair.ok_or_else(|| self.invalid(name, "give a list of NAME=VALUE"))?;
            Ok((key.to_owned(), value.to_owned()))
        };
        self.list(name).iter().map(split).collect()
    }

    /// What the names of our conditions and taints start with, slash included.
    pub fn prefix(&self) -> Result<String> {
        let domain = self.text("CONDITION_PREFIX").unwrap_or("trainy.ai").trim_end_matches('/');
        let is_label = |label: &str| {
            label.starts_with(|c: char| c != '-')
                && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if domain.len() > 200 || !domain.split('.').all(is_label) {
            return Err(self
                .invalid("CONDITION_PREFIX", "give a domain in lower case, such as example.com"));
        }
        Ok(format!("{domain}/"))
    }

    /// The labels that GPU nodes have.
    pub fn gpu_node_selector(&self) -> Result<BTreeMap<String, String>> {
        let pairs = self.pairs("GPU_NODE_SELECTOR")?;
        if pairs.iter().any(|(name, value)| format!("{name}{value}").contains(['!', '=', '('])) {
            return Err(self.invalid("GPU_NODE_SELECTOR", "give a list of LABEL=VALUE"));
        }
        let usual = match self.vendor()? {
            Some(Vendor::Amd) => "feature.node.kubernetes.io/amd-gpu",
            _ => "nvidia.com/gpu.present",
        };
        Ok(if pairs.is_empty() {
            [(usual.into(), "true".into())].into()
        } else {
            pairs.into_iter().collect()
        })
    }

    pub fn vendor(&self) -> Result<Option<Vendor>> {
        let parse =
            |text: &str| text.parse().map_err(|_| self.invalid("GPU_VENDOR", "give nvidia or amd"));
        let vendor = self.text("GPU_VENDOR").map(parse).transpose()?;
        let selects_nvidia =
            self.text("GPU_NODE_SELECTOR").is_some_and(|it| it.contains("nvidia.com/"));
        if vendor == Some(Vendor::Amd) && selects_nvidia {
            return Err(
                self.invalid("GPU_NODE_SELECTOR", "GPU_VENDOR is amd, so select by another label")
            );
        }
        Ok(vendor)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Vendor {
    Nvidia,
    Amd,
}

#[derive(Debug, Clone)]
pub struct Settings {
    pub prefix: String,
    /// `None` goes by the hardware.
    pub vendor: Option<Vendor>,
    pub interval_ms: i64,
    enabled: BTreeSet<&'static str>,
    pub(crate) expected_gpus: Option<usize>,
    pub(crate) expected_amd_gpus: Option<usize>,
    pub(crate) max_celsius: Option<f64>,
    pub(crate) ignored_xids: Vec<u32>,
    pub(crate) driver_timeouts: i64,
    pub(crate) retired_pages: Option<usize>,
    pub(crate) rdma_interfaces: Vec<String>,
    pub(crate) expected_active_ports: Option<usize>,
    pub(crate) expected_nics: Option<usize>,
    pub(crate) expected_gbps: Option<f64>,
    pub(crate) rdma_boot_grace_ms: i64,
    pub(crate) counter_threshold: u64,
    pub(crate) flaps: u64,
    pub(crate) least_mtu: u32,
    pub(crate) reachability_rounds: i64,
    pub(crate) firmware_settings: Vec<(String, String)>,
    pub(crate) ionic_flaps: usize,
    pub(crate) ionic_boot_grace_ms: i64,
    pub(crate) modules: Vec<String>,
    pub(crate) mounts: Vec<String>,
}

impl Settings {
    pub fn new(variables: &Variables) -> Result<Self> {
        let count = |name| variables.number(name, 0..=1024_usize);
        let minutes =
            |name, default| Ok(variables.number(name, 0..=1440)?.unwrap_or(default) * MINUTE_MS);
        let expected_gpus = count("EXPECTED_GPU_COUNT")?.or(count("EXPECTED_GPUS")?);
        let ignored_xids = match variables.list("IGNORED_XIDS") {
            codes if codes.is_empty() => Ok(vec![13, 31, 43, 45, 68, 109]),
            codes => codes.iter().map(|code| code.parse()).collect(),
        };
        Ok(Self {
            prefix: variables.prefix()?,
            vendor: variables.vendor()?,
            interval_ms: variables.number("CHECK_INTERVAL_SECONDS", 1..=60)?.unwrap_or(30)
                * SECOND_MS,
            enabled: enabled_checks(variables)?,
            expected_gpus,
            expected_amd_gpus: count("AMD_EXPECTED_GPU_COUNT")?.or(expected_gpus),
            max_celsius: variables.number("GPU_RAW_TEMP_MAX_C", 30.0..=150.0)?,
            ignored_xids: ignored_xids
                .map_err(|_| variables.invalid("IGNORED_XIDS", "give a list of numbers"))?,
            driver_timeouts: variables.number("DRIVER_TIMEOUT_STREAK", 1..=100)?.unwrap_or(2),
            retired_pages: variables.number("AMD_BAD_PAGES_RETIRED_LIMIT", 0..=1_000_000)?,
            rdma_interfaces: variables.list("RDMA_INTERFACES"),
            expected_active_ports: count("IB_EXPECTED_ACTIVE_PORTS")?,
            expected_nics: count("EXPECTED_RDMA_NIC_COUNT")?,
            expected_gbps: variables.number("RDMA_EXPECTED_RATE_GBPS", 1.0..=10_000.0)?,
            rdma_boot_grace_ms: minutes("RDMA_BOOT_GRACE_MINUTES", 10)?,
            counter_threshold: variables
                .number("RDMA_COUNTER_DELTA_THRESHOLD", 0..=1 << 40)?
                .unwrap_or(0),
            flaps: variables.number("RDMA_FLAP_THRESHOLD", 1..=1000)?.unwrap_or(3),
            // RoCE's largest payload of 4,096 bytes, with its headers.
            least_mtu: variables.number("ROCE_MIN_MTU", 576..=65_535)?.unwrap_or(4200),
            reachability_rounds: variables
                .number("REACHABILITY_FAIL_STREAK", 1..=100)?
                .unwrap_or(3),
            firmware_settings: variables.pairs("NIC_FW_CONFIG")?,
            ionic_flaps: variables.number("IONIC_KMSG_MIN_EVENTS", 1..=32)?.unwrap_or(2),
            ionic_boot_grace_ms: minutes("IONIC_KMSG_BOOT_GRACE_MINUTES", 35)?,
            modules: variables.list("REQUIRED_KERNEL_MODULES"),
            mounts: variables.list("REQUIRED_MOUNTS"),
        })
    }

    /// For a cluster's other nodes, which get the same variables as its GPU nodes.
    pub(crate) fn without_expected_hardware(&self) -> Self {
        Self {
            expected_gpus: None,
            expected_amd_gpus: None,
            rdma_interfaces: Vec::new(),
            expected_active_ports: None,
            expected_nics: None,
            expected_gbps: None,
            firmware_settings: Vec::new(),
            modules: Vec::new(),
            mounts: Vec::new(),
            ..self.clone()
        }
    }

    /// By the condition's name, without its prefix.
    pub fn is_enabled(&self, condition: &str) -> bool {
        self.enabled.contains(condition)
    }
}

fn enabled_checks(variables: &Variables) -> Result<BTreeSet<&'static str>> {
    let named = |variable| {
        let mut conditions = BTreeSet::new();
        for name in variables.list(variable) {
            let bare = name.rsplit('/').next().unwrap_or_default();
            let is_it = |check: &&Check| {
                [Some(check.name), check.group]
                    .iter()
                    .flatten()
                    .any(|it| it.eq_ignore_ascii_case(bare))
            };
            if !CHECKS.iter().any(|check| is_it(&check)) {
                let all = Vec::from_iter(CHECKS.iter().map(|check| check.name)).join(", ");
                return Err(variables.invalid(
                    variable,
                    format!("{name} is not a known check. The checks are {all}"),
                ));
            }
            conditions.extend(CHECKS.iter().filter(is_it).map(|check| check.name));
        }
        Ok(conditions)
    };
    let by_default = CHECKS.iter().filter(|check| check.is_default).map(|check| check.name);
    let enabled: BTreeSet<_> = by_default.chain(named("ENABLED_CHECKS")?).collect();
    Ok(&enabled - &named("DISABLED_CHECKS")?)
}
