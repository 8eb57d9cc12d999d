//! The words of a verdict.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(
            Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
            utoipa::ToSchema, strum::Display, strum::EnumString,
        )]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($(#[$variant_doc])* $variant),+ }
    };
}
pub(crate) use words;

words!(Kind {
    Xid,
    Sxid,
    FallenOffBus,
    Driver,
    Ecc,
    Aer,
    Mlx5,
    Nvme,
    Storage,
    Lockup,
    Oom,
    Mce,
    Amdgpu,
    Thermal,
    Pcie,
    Nvlink,
    GpuMissing,
    Infiniband,
    DcgmHealth,
    Condition,
    Event,
    Silent,
    Clock,
    Repair,
    Manual,
});

words!(Blame { Hardware, Software, Application, Informational, Configuration, Unknown });

words!(
    /// From the least drastic to the most.
    Action { None, Monitor, RestartApp, ResetGpu, RebootNode, Inspect, Rma }
);

/// The number of an Xid or SXid, or the name of a condition or event.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Code {
    Number(u32),
    Name(String),
}

impl From<&str> for Code {
    fn from(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Name(text.to_owned()), Self::Number)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => f.pad(name),
        }
    }
}

/// A PCI address without its function. All three parts matter: some GPUs differ only in the domain or the device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Pci {
    pub(crate) domain: u32,
    pub(crate) bus: u8,
    pub(crate) device: u8,
}

impl utoipa::PartialSchema for Pci {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        String::schema()
    }
}

impl ToSchema for Pci {}

impl Pci {
    /// The first address in the text, and the text that spells it, with its function.
    pub(crate) fn find(text: &str) -> Option<(Self, &str)> {
        text.split(|c: char| !c.is_ascii_hexdigit() && c != ':' && c != '.')
            .filter(|token| token.len() >= "0000:00:00".len())
            .map(|token| token.trim_matches([':', '.']))
            .find_map(|token| Some((token.parse().ok()?, token)))
    }
}

impl FromStr for Pci {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let mut parts = text.split('.').next()?.split(':');
            let (domain, bus, device) = (parts.next()?, parts.next()?, parts.next()?);
            if domain.len() < 4 || bus.len() != 2 || device.len() != 2 || parts.next().is_some() {
                return None;
            }
            Some(Self {
                domain: u32::from_str_radix(domain, 16).ok()?,
                bus: u8::from_str_radix(bus, 16).ok()?,
                device: u8::from_str_radix(device, 16).ok()?,
            })
        };
        parse().ok_or_else(|| format!("{text:?} is not a PCI address such as 0000:3b:00"))
    }
}

impl TryFrom<String> for Pci {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Pci> for String {
    fn from(pci: Pci) -> Self {
        pci.to_string()
    }
}

impl fmt::Display for Pci {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:04x}:{:02x}:{:02x}", self.domain, self.bus, self.device)
    }
}
