//! The tables in `catalog/`: what each signal means, whom to blame and what to do.

use std::collections::HashMap;
use std::sync::LazyLock;

use model::Severity;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::verdict::{Action, Blame, Code, Kind};

/// Changes with the tables, so that an export says which edition judged it.
pub const CATALOG_VERSION: &str = "2026-12";

/// The part of a node that a signal is about. Signals of one area may tell of one fault.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Area {
    Gpu,
    /// A GPU's.
    Memory,
    Nvlink,
    /// Any of the three above.
    AnyGpu,
    Cooling,
    Pcie,
    Network,
    Storage,
    Lockup,
    HostMemory,
    /// Whatever took the whole node away.
    Node,
    /// Goes with nothing but itself.
    Other,
}

impl Area {
    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Gpu | Self::Memory | Self::Nvlink | Self::AnyGpu)
    }
}

/// What shows that a fault is over. A replaced GPU always does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    /// The signal itself says so.
    Ends,
    /// The node goes on reporting without it.
    Quiet,
    Reset,
    Reboot,
    /// A reboot, and the node's return to service.
    Repair,
}

#[derive(Debug, Deserialize)]
pub struct Rule {
    pub id: String,
    pub kind: Kind,
    pub area: Area,
    pub blame: Blame,
    pub action: Action,
    /// `None` is evidence that opens nothing.
    pub severity: Option<Severity>,
    pub rank: u8,
    #[serde(rename = "proof")]
    pub recovery: Recovery,
    echo: Option<String>,
    pub explanation: String,
    pub next_step: String,
}

impl Rule {
    pub fn is_echo(&self) -> bool {
        self.echo.is_some()
    }
}

#[derive(Deserialize)]
struct Xid {
    code: u32,
    mnemonic: Option<String>,
    rule: String,
    explanation: Option<String>,
}

#[derive(Deserialize)]
pub struct Condition {
    names: String,
    pub may_cordon: bool,
    pub area: Area,
    pub blame: Blame,
    pub action: Action,
}

fn table<Row: DeserializeOwned>(text: &str) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new();
    let rows = reader.delimiter(b'|').comment(Some(b'#')).from_reader(text.as_bytes());
    rows.into_deserialize().map(|row| row.expect("the catalogue is built in and tested")).collect()
}

static RULES: LazyLock<HashMap<String, Rule>> = LazyLock::new(|| {
    let rules = table::<Rule>(include_str!("../catalog/rules.csv"));
    rules.into_iter().map(|rule| (rule.id.clone(), rule)).collect()
});

static XIDS: LazyLock<HashMap<u32, Xid>> = LazyLock::new(|| {
    table::<Xid>(include_str!("../catalog/xids.csv"))
        .into_iter()
        .map(|xid| (xid.code, xid))
        .collect()
});

static CONDITIONS: LazyLock<Vec<Condition>> =
    LazyLock::new(|| table(include_str!("../catalog/conditions.csv")));

pub fn find_rule(id: &str) -> Option<&'static Rule> {
    RULES.get(id)
}

/// Without the domain that it may start with.
pub fn bare_condition(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

pub fn condition(name: &str) -> Option<&'static Condition> {
    let name = bare_condition(name);
    CONDITIONS.iter().find(|row| row.names.split(' ').any(|known| known == name))
}

/// A rule of the catalogue.
#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = FaultRule)]
pub struct RuleView {
    pub id: &'static str,
    pub kind: Kind,
    /// The Xids that it covers, unless their line says more.
    pub xids: Vec<u32>,
    pub blame: Blame,
    pub action: Action,
    /// Null for evidence that opens no incident.
    pub severity: Option<Severity>,
    pub explanation: &'static str,
    pub next_step: &'static str,
}

/// In order of id.
pub fn rules() -> Vec<RuleView> {
    let view = |rule: &'static Rule| {
        let mut xids: Vec<_> =
            XIDS.values().filter(|xid| xid.rule == rule.id).map(|xid| xid.code).collect();
        xids.sort_unstable();
        let Rule { id, kind, blame, action, severity, explanation, next_step, .. } = rule;
        RuleView {
            id,
            kind: *kind,
            xids,
            blame: *blame,
            action: *action,
            severity: *severity,
            explanation,
            next_step,
        }
    };
    let mut rules: Vec<_> = RULES.values().map(view).collect();
    rules.sort_by_key(|rule| rule.id);
    rules
}

/// Checks the name under which a customer overrides a severity.
pub fn check_override(name: &str) -> Result<(), String> {
    let kind =
        name.split_once(':').filter(|(_, code)| !code.is_empty()).map_or(name, |(kind, _)| kind);
    if RULES.contains_key(name) || kind.parse::<Kind>().is_ok() {
        return Ok(());
    }
    Err(format!(
        "{name:?} names no fault: use a kind (oom), a kind and code (xid:31) or a rule of `fleetwatch incident rules`"
    ))
}

/// A rule, and the code that it was applied to.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "(String, Option<Code>)", from = "(String, Option<Code>)")]
pub struct Cause {
    pub rule: &'static Rule,
    pub code: Option<Code>,
}

impl Cause {
    pub fn new(rule: &str) -> Self {
        debug_assert!(RULES.contains_key(rule), "{rule} is not in the catalogue");
        Self { rule: Self::rule_or_unknown(rule), code: None }
    }

    pub fn numbered(rule: &str, code: u32) -> Self {
        Self { code: Some(Code::Number(code)), ..Self::new(rule) }
    }

    pub fn named(rule: &str, name: &str) -> Self {
        Self { code: Some(Code::Name(name.to_owned())), ..Self::new(rule) }
    }

    /// The verdict for the code alone, where no line says more.
    pub fn xid(code: u32) -> Self {
        Self::numbered(XIDS.get(&code).map_or("xid.unknown", |xid| &xid.rule), code)
    }

    /// The recovery action that Xid 154 and DCGM state by number.
    pub fn recovery(action: u64) -> Self {
        let rule = match action {
            0 => "recovery.none",
            2 => "recovery.reboot",
            3 => "recovery.drain_peers",
            5 => "recovery.imex",
            _ => "recovery.reset",
        };
        Self::numbered(rule, 154)
    }

    /// Saved state may name a rule that a later catalogue has dropped.
    fn rule_or_unknown(id: &str) -> &'static Rule {
        find_rule(id).unwrap_or_else(|| &RULES["xid.unknown"])
    }

    pub fn is(&self, rule: &str) -> bool {
        self.rule.id == rule
    }

    /// Xid 154, which states what the driver needs and is no fault itself.
    pub fn is_recovery(&self) -> bool {
        self.rule.id.starts_with("recovery.")
    }

    pub fn xid_code(&self) -> Option<u32> {
        match self.code {
            Some(Code::Number(code)) if self.rule.kind == Kind::Xid => Some(code),
            _ => None,
        }
    }

    pub fn mnemonic(&self) -> Option<&'static str> {
        XIDS.get(&self.xid_code()?)?.mnemonic.as_deref()
    }

    pub fn explanation(&self) -> &'static str {
        let xid = self.xid_code().and_then(|code| XIDS.get(&code));
        let own = xid.filter(|xid| self.is(&xid.rule)).and_then(|xid| xid.explanation.as_deref());
        own.unwrap_or(&self.rule.explanation)
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.rule, other.rule) && self.code == other.code
    }
}

impl From<Cause> for (String, Option<Code>) {
    fn from(cause: Cause) -> Self {
        (cause.rule.id.clone(), cause.code)
    }
}

impl From<(String, Option<Code>)> for Cause {
    fn from((rule, code): (String, Option<Code>)) -> Self {
        Self { rule: Self::rule_or_unknown(&rule), code }
    }
}
