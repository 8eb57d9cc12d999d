//! Drives, arrays and mounts.

use model::time::MINUTE_MS;

use crate::context::{BOOT_GRACE_MS, Context};

const LOCAL_FILESYSTEMS: [&str; 4] = ["ext4", "xfs", "btrfs", "auto"];

pub fn drives(context: &mut Context) {
    for (name, reading) in
        context.read(&context.readings.drives, "the NVMe drives").into_iter().flatten()
    {
        match context.read(reading, name) {
            Some(Ok(log)) if log.available_spare < log.available_spare_threshold => {
                context.fault(format!("{name} has less spare capacity than its threshold"));
            }
            Some(Ok(log)) if log.critical_warning != 0 => {
                context.fault(format!(
                    "{name} has the critical warning {:#04x}",
                    log.critical_warning
                ));
            }
            // A hypervisor's drive need not have the log.
            Some(Err(error)) if !context.readings.is_virtual_machine => {
                context.fault_after(
                    15 * MINUTE_MS,
                    name,
                    format!("{name} fails to give its health log: {error}"),
                );
            }
            _ => {}
        }
    }
}

struct FstabEntry<'a> {
    source: &'a str,
    path: String,
    kind: &'a str,
    is_optional: bool,
}

/// Those that are mounted at boot.
fn fstab_entries(fstab: &str) -> impl Iterator<Item = FstabEntry<'_>> {
    fstab.lines().filter_map(|line| {
        let mut fields = line.split_whitespace();
        let (source, path, kind) = (fields.next()?, fields.next()?, fields.next()?);
        let options: Vec<_> = fields.next().unwrap_or_default().split(',').collect();
        let is_mounted = !source.starts_with('#')
            && path.starts_with('/')
            && kind != "swap"
            && !options.contains(&"noauto");
        is_mounted.then(|| FstabEntry {
            source,
            path: path.replace("\\040", " "),
            kind,
            is_optional: options.contains(&"nofail"),
        })
    })
}

fn require_mounts(context: &mut Context, paths: impl IntoIterator<Item = String>) {
    for path in paths {
        let Some(mounts) = context.read(&context.readings.mounts, "the mounts") else { return };
        if !mounts
            .iter()
            .any(|mount| mount.path.trim_end_matches('/') == path.trim_end_matches('/'))
        {
            context.fault_after_boot(
                BOOT_GRACE_MS,
                2 * MINUTE_MS,
                &path,
                format!("{path} is not mounted"),
            );
        }
    }
}

pub fn arrays(context: &mut Context) {
    let readings = context.readings;
    let mdstat = context.read(&readings.mdstat, "/proc/mdstat").map_or("", String::as_str);
    let lines: Vec<_> = mdstat.lines().chain([""]).collect();
    for pair in lines.windows(2) {
        let Some((name, state)) = pair[0].split_once(" : ").filter(|_| pair[0].starts_with("md"))
        else {
            continue;
        };
        // A firmware RAID's container is always inactive.
        if state.starts_with("inactive") && !pair[1].contains("external:")
            || state.starts_with("broken")
        {
            context.fault_after_boot(BOOT_GRACE_MS, 0, name, format!("{name} is not active"));
        } else if pair[1].rsplit_once('[').is_some_and(|(_, drives)| drives.contains('_')) {
            context.fault(format!("{name} has lost a drive"));
        }
    }
    let fstab = context.read(&readings.fstab, "/etc/fstab").map_or("", String::as_str);
    let is_required = |entry: &FstabEntry| {
        entry.source.starts_with("/dev/md")
            || LOCAL_FILESYSTEMS.contains(&entry.kind) && !entry.is_optional
    };
    require_mounts(context, fstab_entries(fstab).filter(is_required).map(|entry| entry.path));
}

/// Those of `REQUIRED_MOUNTS`, or else all of `/etc/fstab`.
pub fn mounts(context: &mut Context) {
    let mut paths = context.settings.mounts.clone();
    if paths.is_empty() {
        let fstab = context.read(&context.readings.fstab, "/etc/fstab").map_or("", String::as_str);
        paths.extend(fstab_entries(fstab).map(|entry| entry.path));
    }
    require_mounts(context, paths);
}

pub fn nfs(context: &mut Context) {
    for (source, outcome) in
        context.read(&context.readings.nfs, "the NFS mounts").into_iter().flatten()
    {
        if let Err(error) = outcome {
            context.fault_after(3 * MINUTE_MS, "", format!("{source} {error}"));
        }
    }
}
