//! The GPUs, switches, adapters and drives on the PCI bus, and the bridges above them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use node_checks::Settings;
use node_checks::readings::{PciDevice, Reading};

use super::{
    Host, amd, entries, file_name, hex, is_virtual_function, pci_address, read_number, reading,
    text,
};

const BRIDGE: u32 = 0x0604;
const EXTENDED_CAPABILITIES: u64 = 0x100;
const ACS: u32 = 0x000d;
/// Of requests and of completions.
const ACS_REDIRECT: u32 = 0b1100;

pub fn devices(host: &Host, settings: &Settings) -> Reading<Vec<PciDevice>> {
    let (on_bus, cards) = (entries(host.path("sys/bus/pci/devices")), amd::cards(host));
    if on_bus.get().is_none() && cards.is_empty() {
        return on_bus.map(|_| Vec::new());
    }
    let mut devices = BTreeMap::new();
    for dir in on_bus.items().iter().chain(&cards) {
        let is_wanted = match hex(dir.join("class")) {
            Some(class) => matches!(class >> 8, 0x0108 | 0x0200..0x0400 | 0x0680 | 0x1200),
            None => dir.join("infiniband").exists(),
        };
        if !is_wanted || is_virtual_function(dir) {
            continue;
        }
        let Ok(real) = fs::canonicalize(dir) else { continue };
        for dir in real.ancestors() {
            let Some(address) = pci_address(dir).filter(|address| !devices.contains_key(address))
            else {
                break;
            };
            devices.insert(address.clone(), device(dir, address, settings));
        }
    }
    Reading::Read(devices.into_values().collect())
}

fn device(dir: &Path, address: String, settings: &Settings) -> PciDevice {
    let class = hex(dir.join("class")).unwrap_or_default() >> 8;
    let config = reading(File::open(dir.join("config")));
    let is_unresponsive = config.get().and_then(|config| word_at(config, 0)) == Some(u32::MAX);
    let total =
        |kind| text(dir.join(format!("aer_dev_{kind}")))?.rsplit(' ').next()?.parse::<u64>().ok();
    let errors =
        || Some((total("correctable")?, total("nonfatal")?.saturating_add(total("fatal")?)));
    PciDevice {
        address,
        parent: dir.parent().and_then(pci_address),
        vendor: hex(dir.join("vendor")).unwrap_or_default(),
        device: hex(dir.join("device")).unwrap_or_default(),
        class,
        driver: fs::read_link(dir.join("driver")).ok().map(|driver| file_name(&driver)),
        is_unresponsive,
        link: read_number(dir.join("max_link_width"))
            .and_then(|most| read_number(dir.join("current_link_width")).map(|width| (width, most)))
            // 255 is the kernel's word for a device that is not PCI Express.
            .and_then(|link| if link.1 > 32 { Reading::Absent } else { Reading::Read(link) }),
        redirects: match class == BRIDGE && settings.is_enabled("PcieAcs") {
            true => config.and_then(|config| redirects(&config)),
            false => Reading::Absent,
        },
        aer: settings.is_enabled("PcieAer").then(errors).flatten(),
    }
}

fn word_at(config: &File, offset: u64) -> Option<u32> {
    let mut bytes = [0; 4];
    config.read_exact_at(&mut bytes, offset).ok().map(|()| u32::from_le_bytes(bytes))
}

/// Each word is a read on the bus, so it follows the list of capabilities and reads no others.
fn redirects(config: &File) -> Reading<bool> {
    if config.metadata().is_ok_and(|file| file.len() <= EXTENDED_CAPABILITIES) {
        return Reading::Absent;
    }
    let mut offset = EXTENDED_CAPABILITIES;
    for _ in 0..64 {
        let Some(header) = word_at(config, offset) else {
            return Reading::Unreadable("it takes root".into());
        };
        if header & 0xffff == ACS {
            return Reading::Read(
                word_at(config, offset + 4).is_some_and(|word| word >> 16 & ACS_REDIRECT != 0),
            );
        }
        offset = u64::from(header >> 20 & !3);
        if offset < EXTENDED_CAPABILITIES || header == u32::MAX {
            break;
        }
    }
    Reading::Read(false)
}
