//! PCIe links. Only width counts, since idle devices lower their speed.

use model::time::{DAY_MS, HOUR_MS, MINUTE_MS};

use crate::context::Context;
use crate::readings::{AMD, NVIDIA, PciDevice};

const CORRECTED_ERRORS_AN_HOUR: u64 = 100;

fn devices<'a>(context: &mut Context<'a>) -> &'a [PciDevice] {
    context.list(&context.readings.pci, "the PCI bus")
}

/// From its own bridge up to the root port.
fn bridges_above<'a>(
    all: &'a [PciDevice],
    device: &'a PciDevice,
) -> impl Iterator<Item = &'a PciDevice> {
    let parent_of = |device: &PciDevice| {
        all.iter().find(|other| Some(&other.address) == device.parent.as_ref())
    };
    std::iter::successors(parent_of(device), move |bridge| parent_of(bridge))
}

fn is_fabric_adapter(context: &Context, device: &PciDevice) -> bool {
    context.fabric.iter().any(|port| port.address.as_ref() == Some(&device.address))
}

fn links(context: &mut Context, is_checked: impl Fn(&Context, &PciDevice) -> bool) {
    let all = devices(context);
    for device in all {
        if !is_checked(context, device) || device.is_unresponsive {
            continue;
        }
        // An AMD GPU has a switch of its own, whose inner links are always whole.
        let own_bridges = bridges_above(all, device)
            .take(2)
            .take_while(|it| it.vendor == AMD && device.vendor == AMD);
        let end = own_bridges.last().unwrap_or(device);
        let Some(&(width, most)) =
            context.read(&end.link, &format!("the link of {}", device.address))
        else {
            continue;
        };
        let of_slot =
            bridges_above(all, end).next().and_then(|bridge| bridge.link.get()).map(|link| link.1);
        // A hypervisor makes up the slot, and a backplane may wire fewer lanes than its port has.
        let needs_peer = context.readings.is_virtual_machine || device.is_nvme();
        let peers = all
            .iter()
            .filter(|other| (other.vendor, other.device) == (device.vendor, device.device));
        let of_peers =
            peers.filter_map(|peer| Some(peer.link.get()?.0)).max().filter(|_| needs_peer);
        let expected = [of_slot, of_peers].into_iter().flatten().fold(most, u32::min);
        if (1..expected).contains(&width) {
            let message = format!("{} runs at x{width} of x{expected}", device.address);
            context.fault_after(2 * MINUTE_MS, &device.address, message);
        }
    }
}

pub fn nvidia_links(context: &mut Context) {
    links(context, |_, device| device.is_gpu_of(NVIDIA));
}

pub fn amd_links(context: &mut Context) {
    links(context, |_, device| device.is_gpu_of(AMD));
}

pub fn other_links(context: &mut Context) {
    links(context, |context, device| device.is_nvme() || is_fabric_adapter(context, device));
}

/// A virtual machine needs ACS, and a lone device has no peer.
pub fn acs(context: &mut Context) {
    let all = devices(context);
    let ends: Vec<_> =
        all.iter().filter(|device| device.is_gpu() || is_fabric_adapter(context, device)).collect();
    if context.readings.is_virtual_machine
        || ends.len() < 2
        || !ends.iter().any(|device| device.is_gpu())
    {
        return;
    }
    for bridge in ends.into_iter().flat_map(|device| bridges_above(all, device)) {
        if context.read(&bridge.redirects, "the bridges' ACS settings") == Some(&true) {
            context.fault(format!("ACS redirect is on at {}", bridge.address));
        }
    }
}

pub fn aer(context: &mut Context) {
    context.fault_on_events(DAY_MS);
    for device in devices(context) {
        let (Some((corrected, others)), address) = (device.aer, &device.address) else { continue };
        if context.growth(&format!("{address} corrected"), corrected, HOUR_MS, 0)
            >= CORRECTED_ERRORS_AN_HOUR
        {
            context.fault(format!(
                "{address} corrects over {CORRECTED_ERRORS_AN_HOUR} bus errors an hour"
            ));
        }
        if context.growth(address, others, DAY_MS, 0) > 0 {
            context.fault(format!("{address} had an uncorrectable bus error"));
        }
    }
}
