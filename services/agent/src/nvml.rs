//! Reads NVIDIA's GPUs. NVML is loaded by a child process for each look, so a hang or a crash costs only that child,
//! and the driver is free between looks. Nothing here changes a GPU.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use node_checks::processes::GpuProcess;
use node_checks::readings::{Gpu, Measurement as M, MigInstance, Reading, Values};
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor, TemperatureThreshold};
use nvml_wrapper::enums::device::{SampleValue, UsedGpuMemory};
use nvml_wrapper::enums::gpm::GpmMetricId;
use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try};
use nvml_wrapper::structs::device::FieldId;
use nvml_wrapper::{Device, Nvml};
use nvml_wrapper_sys::bindings::field_id::*;
use nvml_wrapper_sys::bindings::{self as sys};

use crate::config::Config;
use crate::isolation::Children;

type Result<T> = std::result::Result<T, NvmlError>;

const LIBRARY: &str = "libnvidia-ml.so.1";
/// Where the GPU Operator, GKE and distributions put the driver, and the folders below those.
const DRIVER_ROOTS: [&str; 3] = ["run/nvidia/driver/usr", "home/kubernetes/bin/nvidia", "usr"];
const LIBRARY_DIRS: [&str; 3] = ["lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64"];
const MIB: f64 = (1 << 20) as f64;
const MAX_NVLINKS: u32 = 18;
/// Activity is measured over this time.
const ACTIVITY_WINDOW: Duration = Duration::from_secs(1);
const PROCESS_WINDOW: Duration = Duration::from_secs(30);
/// Hopper states its thresholds as margins, which are small or negative.
const LEAST_THRESHOLD_CELSIUS: u32 = 60;

/// The fields of one measurement are added up.
const FIELDS: [(u32, M); 17] = [
    (NVML_FI_DEV_ECC_SBE_VOL_TOTAL, M::CorrectableErrors),
    (NVML_FI_DEV_ECC_DBE_VOL_TOTAL, M::UncorrectableErrorsSinceReset),
    (NVML_FI_DEV_ECC_DBE_AGG_TOTAL, M::UncorrectableErrors),
    (NVML_FI_DEV_RETIRED_SBE, M::CorrectablePages),
    (NVML_FI_DEV_RETIRED_DBE, M::UncorrectablePages),
    (NVML_FI_DEV_RETIRED_PENDING, M::RemapPending),
    (NVML_FI_DEV_REMAPPED_COR, M::CorrectableRows),
    (NVML_FI_DEV_REMAPPED_UNC, M::UncorrectableRows),
    (NVML_FI_DEV_REMAPPED_PENDING, M::RemapPending),
    (NVML_FI_DEV_REMAPPED_FAILURE, M::RemapFailed),
    (NVML_FI_DEV_MEMORY_TEMP, M::MemoryTemperature),
    (NVML_FI_DEV_PCIE_REPLAY_COUNTER, M::PcieReplays),
    (NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL, M::NvlinkErrors),
    (NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL, M::NvlinkErrors),
    (NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL, M::NvlinkErrors),
    (NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL, M::NvlinkRecoveries),
    (NVML_FI_DEV_GET_GPU_RECOVERY_ACTION, M::RecoveryAction),
];
const ACTIVITIES: [(GpmMetricId, M); 3] = [
    (GpmMetricId::GraphicsUtil, M::EngineActivity),
    (GpmMetricId::SmUtil, M::SmActivity),
    (GpmMetricId::AnyTensorUtil, M::TensorActivity),
];

/// `Absent` if there is no library or no driver.
pub async fn read(config: &Config, children: &Children) -> Reading<Vec<Gpu>> {
    let candidates = DRIVER_ROOTS
        .iter()
        .flat_map(|root| LIBRARY_DIRS.map(|dir| format!("{root}/{dir}/{LIBRARY}")));
    let on_host = || candidates.map(|path| config.host.path(path)).find(|path| path.exists());
    let library = config.nvml_library.clone().or_else(on_host).unwrap_or(PathBuf::from(LIBRARY));
    match children
        .run("nvml", config.driver_timeout, &["read-nvml".as_ref(), library.as_ref()])
        .await
    {
        Err(error) => Reading::Unreadable(format!("cannot start its reader: {error}")),
        // The library may print too. A whole answer counts, even if shutting down then hangs or crashes.
        Ok(output) => match (
            output.text.lines().find_map(|line| serde_json::from_str(line).ok()),
            output.status,
        ) {
            (Some(reading), _) => reading,
            (None, None) => Reading::TimedOut,
            (None, Some(status)) => Reading::Unreadable(format!("its reader ended with {status}")),
        },
    }
}

pub fn print_reading(library: &Path) -> anyhow::Result<()> {
    let nvml = Nvml::builder().lib_path(library.as_os_str()).init();
    let reading = match &nvml {
        Err(NvmlError::LibloadingError(_)) if library.is_relative() => Reading::Absent,
        Err(NvmlError::DriverNotLoaded) => Reading::Absent,
        Err(error) => Reading::Unreadable(error.to_string()),
        Ok(nvml) => {
            gpus(nvml).map_or_else(|error| Reading::Unreadable(error.to_string()), Reading::Read)
        }
    };
    println!("\n{}", serde_json::to_string(&reading)?);
    Ok(())
}

fn reading<T>(result: Result<T>) -> Reading<T> {
    use NvmlError::*;
    match result {
        Ok(value) => Reading::Read(value),
        // An older driver takes a newer field or link for a bad argument.
        Err(
            NotSupported
            | InvalidArg
            | FunctionNotFound
            | FailedToLoadSymbol(_)
            | VgpuEccNotSupported,
        ) => Reading::Absent,
        Err(error) => Reading::Unreadable(error.to_string()),
    }
}

fn put(values: &mut Values, measurement: M, result: Result<impl Into<f64>>) {
    let value = match reading(result) {
        Reading::Absent => return,
        Reading::Read(value) => Some(value.into()),
        _ => None,
    };
    let sum = values.entry(measurement).or_insert(Some(0.0));
    *sum = sum.zip(value).map(|(sum, value)| sum + value);
}

fn gpus(nvml: &Nvml) -> Result<Vec<Gpu>> {
    let driver = nvml.sys_driver_version()?;
    let (mut gpus, mut first_samples) = (Vec::new(), Vec::new());
    for index in 0..nvml.device_count()? {
        // A GPU that has fallen off the bus is still counted.
        let found = nvml.device_by_index(index).and_then(|device| {
            device.uuid().and(device.pci_info()).and_then(|_| gpu(&device)).map(|gpu| (device, gpu))
        });
        match found {
            Ok((device, gpu)) => {
                let sample = device
                    .gpm_support()
                    .unwrap_or(false)
                    .then(|| device.gpm_sample().ok())
                    .flatten();
                first_samples.extend(sample.map(|sample| (gpus.len(), device, sample)));
                gpus.push(Gpu { index, driver: driver.clone(), ..gpu });
            }
            // It belongs to another cgroup.
            Err(error @ NvmlError::NoPermission) => return Err(error),
            Err(_) => gpus.push(Gpu { index, is_lost: true, ..Gpu::default() }),
        }
    }
    if !first_samples.is_empty() {
        std::thread::sleep(ACTIVITY_WINDOW);
    }
    for (at, device, first) in first_samples {
        let ids = ACTIVITIES.map(|(id, _)| id);
        let results = device
            .gpm_sample()
            .and_then(|last| nvml_wrapper::gpm::gpm_metrics_get(nvml, &first, &last, &ids));
        for (result, (_, measurement)) in results.into_iter().flatten().zip(ACTIVITIES) {
            put(&mut gpus[at].values, measurement, result.map(|percent| percent.value / 100.0));
        }
    }
    Ok(gpus)
}

fn gpu(device: &Device) -> Result<Gpu> {
    let (pci, celsius) = (device.pci_info()?, device.temperature(TemperatureSensor::Gpu));
    if let Err(lost @ NvmlError::GpuLost) = celsius {
        return Err(lost);
    }
    let mut values = fields(device);
    let instances =
        device.mig_mode().is_ok_and(|mode| mode.current == 1).then(|| instances(device));
    if instances.is_none() {
        put_memory(&mut values, device);
    }
    put(&mut values, M::GpuTemperature, celsius);
    put(&mut values, M::Power, device.power_usage().map(|milliwatts| f64::from(milliwatts) / 1e3));
    put(&mut values, M::SmClock, device.clock_info(Clock::SM));
    put(
        &mut values,
        M::ClockEventReasons,
        device.current_throttle_reasons().map(|reasons| reasons.bits() as f64),
    );
    put(&mut values, M::PcieWidth, device.current_pcie_link_width());
    put(&mut values, M::SramExceeded, raw::is_sram_threshold_exceeded(device));
    if let Ok(rates) = device.utilization_rates() {
        values.extend([
            (M::GpuUtilization, Some(rates.gpu.into())),
            (M::MemoryActivity, Some(rates.memory.into())),
        ]);
    }
    if let Ok(bar) = device.bar1_memory_info() {
        values.extend([
            (M::Bar1Used, Some(bar.used as f64 / MIB)),
            (M::Bar1Total, Some(bar.total as f64 / MIB)),
        ]);
    }
    // A card without that sensor gives 0.
    values.retain(|measurement, value| (*measurement, *value) != (M::MemoryTemperature, Some(0.0)));
    let mut thresholds = [TemperatureThreshold::GpuMax, TemperatureThreshold::Slowdown].into_iter();
    let usable = |kind| {
        device
            .temperature_threshold(kind)
            .ok()
            .filter(|it| (LEAST_THRESHOLD_CELSIUS..150).contains(it))
    };
    Ok(Gpu {
        uuid: device.uuid()?,
        address: format!("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device),
        model: device.name().unwrap_or_default(),
        serial: device.serial().unwrap_or_default(),
        vbios: device.vbios_version().unwrap_or_default(),
        values,
        max_celsius: thresholds.find_map(usable).map(f64::from),
        nvlinks: nvlinks(device),
        fabric: reading(raw::fabric_state(device)).and_then(|state| match state {
            (sys::NVML_GPU_FABRIC_STATE_NOT_SUPPORTED, _) => Reading::Absent,
            (sys::NVML_GPU_FABRIC_STATE_NOT_STARTED, _) => {
                Reading::Read(Err("has not started".into()))
            }
            (sys::NVML_GPU_FABRIC_STATE_COMPLETED, 0) => Reading::Read(Ok(())),
            (sys::NVML_GPU_FABRIC_STATE_COMPLETED, code) => {
                Reading::Read(Err(format!("failed with error {code}")))
            }
            _ => Reading::Read(Err("is still in progress".into())),
        }),
        instances,
        processes: processes(device),
        ..Gpu::default()
    })
}

fn fields(device: &Device) -> Values {
    let mut values = Values::new();
    match reading(device.field_values_for(&FIELDS.map(|(id, _)| FieldId(id)))) {
        Reading::Absent => {}
        Reading::Read(samples) => {
            for (sample, (_, measurement)) in samples.into_iter().zip(FIELDS) {
                let number = |value| match value {
                    SampleValue::F64(value) => value,
                    SampleValue::U32(value) => value.into(),
                    SampleValue::U64(value) => value as f64,
                    SampleValue::I64(value) => value as f64,
                };
                put(&mut values, measurement, sample.and_then(|sample| sample.value).map(number));
            }
        }
        _ => values.extend(FIELDS.map(|(_, measurement)| (measurement, None))),
    }
    values
}

fn put_memory(values: &mut Values, device: &Device) {
    if let Ok(memory) = device.memory_info() {
        let parts = [
            (M::MemoryUsed, memory.used),
            (M::MemoryFree, memory.free),
            (M::MemoryReserved, memory.reserved),
        ];
        values.extend(parts.map(|(measurement, bytes)| (measurement, Some(bytes as f64 / MIB))));
    }
}

fn instances(device: &Device) -> Vec<MigInstance> {
    let handles = (0..device.mig_device_count().unwrap_or(0))
        .filter_map(|index| device.mig_device_by_index(index).ok());
    // A GPU instance has a handle for each of its compute instances.
    let mut instances = BTreeMap::new();
    for handle in handles {
        let Ok(id) = raw::gpu_instance_id(&handle) else { continue };
        // Such as "NVIDIA A100-SXM4-80GB MIG 1c.3g.40gb".
        let name = handle.name().unwrap_or_default();
        let profile =
            name.rsplit(' ').next().and_then(|last| last.rsplit("c.").next()).unwrap_or_default();
        let mut instance = MigInstance { id, profile: profile.to_owned(), values: Values::new() };
        put_memory(&mut instance.values, &handle);
        instances.insert(id, instance);
    }
    instances.into_values().collect()
}

fn nvlinks(device: &Device) -> Reading<Vec<u64>> {
    let (mut speeds, mut has_links) = (Vec::new(), false);
    for link in 0..MAX_NVLINKS {
        match reading(device.link_wrapper_for(link).is_active()) {
            Reading::Absent => continue,
            Reading::Read(is_up) => {
                speeds.extend(is_up.then(|| raw::nvlink_speed(device, link).unwrap_or(0)))
            }
            failure => return failure.map(|_| Vec::new()),
        }
        has_links = true;
    }
    if has_links { Reading::Read(speeds) } else { Reading::Absent }
}

fn processes(device: &Device) -> Vec<GpuProcess> {
    let lists = [
        device.running_compute_processes(),
        device.running_graphics_processes(),
        device.mps_running_compute_processes(),
    ];
    let since_us =
        UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(PROCESS_WINDOW).as_micros() as u64;
    let samples = match device.process_utilization_stats(since_us) {
        // No process has run a kernel.
        Err(NvmlError::NotFound) => Some(Vec::new()),
        samples => samples.ok(),
    };
    let mut processes = BTreeMap::new();
    for info in lists.into_iter().flatten().flatten() {
        let memory_bytes =
            if let UsedGpuMemory::Used(bytes) = info.used_gpu_memory { Some(bytes) } else { None };
        let utilization_percent = samples.as_ref().map(|all| {
            let own: Vec<_> = all
                .iter()
                .filter(|sample| sample.pid == info.pid)
                .map(|it| f64::from(it.sm_util))
                .collect();
            own.iter().fold(0.0, |sum, percent| sum + percent) / own.len().max(1) as f64
        });
        processes.insert(
            info.pid,
            GpuProcess {
                pid: info.pid,
                memory_bytes,
                utilization_percent,
                ..GpuProcess::default()
            },
        );
    }
    processes.into_values().collect()
}

/// The calls that `nvml_wrapper` has no method for. Each passes a live handle, and a zeroed structure of the type that
/// the bindings declare for it.
#[allow(unsafe_code)]
mod raw {
    use super::*;

    pub fn is_sram_threshold_exceeded(device: &Device) -> Result<u32> {
        let call = nvml_sym(device.nvml().lib().nvmlDeviceGetSramEccErrorStatus.as_ref())?;
        let mut status: sys::nvmlEccSramErrorStatus_t = unsafe { std::mem::zeroed() };
        status.version = size_of_val(&status) as u32 | 1 << 24;
        nvml_try(unsafe { call(device.handle(), &mut status) })?;
        Ok(status.bThresholdExceeded)
    }

    /// The state of its registration, and the result.
    pub fn fabric_state(device: &Device) -> Result<(u32, u32)> {
        let call = nvml_sym(device.nvml().lib().nvmlDeviceGetGpuFabricInfo.as_ref())?;
        let mut info: sys::nvmlGpuFabricInfo_t = unsafe { std::mem::zeroed() };
        nvml_try(unsafe { call(device.handle(), &mut info) })?;
        Ok((info.state.into(), info.status))
    }

    pub fn gpu_instance_id(device: &Device) -> Result<u32> {
        let (call, mut id) =
            (nvml_sym(device.nvml().lib().nvmlDeviceGetGpuInstanceId.as_ref())?, 0);
        nvml_try(unsafe { call(device.handle(), &mut id) })?;
        Ok(id)
    }

    pub fn nvlink_speed(device: &Device, link: u32) -> Result<u64> {
        let call = nvml_sym(device.nvml().lib().nvmlDeviceGetFieldValues.as_ref())?;
        let mut field: sys::nvmlFieldValue_t = unsafe { std::mem::zeroed() };
        (field.fieldId, field.scopeId) = (NVML_FI_DEV_NVLINK_GET_SPEED, link);
        nvml_try(unsafe { call(device.handle(), 1, &mut field) })?;
        nvml_try(field.nvmlReturn)?;
        Ok(unsafe { field.value.uiVal }.into())
    }
}
