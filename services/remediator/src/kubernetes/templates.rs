//! Our repair and validation pods. Their `nodeName` takes them past the cordon.

use node_checks::Vendor;
use remediation::{Action, Node, Phase, Status};
use serde_json::{Value, json};

use super::pools::Pool;
use crate::settings::Settings;

pub const OWN_LABEL: &str = "fleetwatch.trainy.ai/remediation";

/// The kubelet may run a pod again after a boot, whatever its restart policy.
const SAME_BOOT: &str = r#"[ "$(cat /proc/sys/kernel/random/boot_id)" = "$BOOT_ID" ] || exit 0"#;
const REBOOT: &str = "exec chroot /host reboot";
/// The agent opens the driver for a moment at each look, until it has seen the annotation.
const RESET: &str = r#"root=/host/run/nvidia/driver
[ -x $root/usr/bin/nvidia-smi ] || root=/host
was_persistent=$(chroot $root nvidia-smi --query-gpu=persistence_mode --format=csv,noheader | grep -c Enabled)
chroot $root nvidia-smi -pm 0
for try in 1 2 3 4 5; do
  chroot $root nvidia-smi -r >/dev/termination-log 2>&1
  status=$?
  [ $status = 0 ] && break
  sleep 15
done
[ "$was_persistent" = 0 ] || chroot $root nvidia-smi -pm 1
exit $status"#;
/// All GPUs multiply the same matrices for five minutes, and each must keep getting its first result.
const BURN: &str = r#"import sys, time, torch
gpus = range(torch.cuda.device_count())
matrices = [torch.randn(8192, 8192, dtype=torch.float16, device=gpu) for gpu in gpus]
first = [matrix @ matrix for matrix in matrices]
print(f"started on {len(gpus)} GPUs", flush=True)
end = time.monotonic() + 300
while time.monotonic() < end:
    wrong = [sum((matrices[gpu] @ matrices[gpu] != first[gpu]).any() for _ in range(20)) for gpu in gpus]
    for gpu in gpus:
        if wrong[gpu].item():
            sys.exit(f"GPU {gpu} gave a wrong result")
for gpu in gpus:
    print(f"GPU {gpu} ok")"#;

pub fn pod(settings: &Settings, node: &Node, status: &Status, pool: &Pool) -> Value {
    let mut spec = match (status.phase, status.action) {
        (Phase::Validating, _) => validation(settings, status.gpus_to_validate(node), pool),
        (_, Some(Action::ResetGpu)) => repair(settings, status, RESET),
        _ => repair(settings, status, REBOOT),
    };
    spec["nodeName"] = json!(node.name);
    spec["restartPolicy"] = json!("Never");
    spec["tolerations"] = json!([{"operator": "Exists"}]);
    spec["imagePullSecrets"] =
        settings.pull_secrets.iter().map(|name| json!({"name": name})).collect();
    spec["automountServiceAccountToken"] = json!(false);
    json!({"metadata": {"name": status.pod, "labels": {OWN_LABEL: status.phase}}, "spec": spec})
}

fn repair(settings: &Settings, status: &Status, script: &str) -> Value {
    json!({
        "hostPID": true,
        "containers": [{
            "name": "repair",
            "image": settings.repair_image,
            "command": ["sh", "-c", format!("{SAME_BOOT}\n{script}")],
            "env": [{"name": "BOOT_ID", "value": status.boot_id}],
            "securityContext": {"privileged": true},
            "volumeMounts": [{"name": "host", "mountPath": "/host", "mountPropagation": "HostToContainer"}],
        }],
        "volumes": [{"name": "host", "hostPath": {"path": "/"}}],
    })
}

/// Each test is an init container that keeps its output and never fails. The main container judges them.
fn validation(settings: &Settings, gpus: u32, pool: &Pool) -> Value {
    let dcgm = format!("nv-hostengine; dcgmi diag -r {} -j", settings.dcgm_level);
    let nccl = format!("all_reduce_perf -b 256M -e 256M -g {gpus}");
    let tests = [
        (settings.vendor == Vendor::Nvidia, "dcgm", &settings.dcgm_image, dcgm.as_str()),
        (settings.runs_burn, "burn", &settings.pytorch_image, r#"python3 -c "$0""#),
        // One GPU has no bus to measure.
        (settings.runs_nccl && gpus > 1, "nccl", &settings.pytorch_image, &nccl),
    ];
    let tests: Vec<_> = tests.into_iter().filter(|test| test.0).collect();
    let container = |name: &str, image: &str, command: Value| {
        json!({
            "name": name, "image": image, "command": command,
            "resources": {"limits": {settings.gpu_resource(): gpus.to_string()}},
            "volumeMounts": [{"name": "results", "mountPath": "/results"}, {"name": "shm", "mountPath": "/dev/shm"}],
        })
    };
    let test = |&(_, name, image, line): &(bool, &str, &String, &str)| {
        let script = format!("({line}) >/results/{name}.out 2>&1; echo $? >/results/{name}.exit");
        container(
            name,
            image,
            json!(["sh", "-c", script, if name == "burn" { BURN } else { name }]),
        )
    };
    let judge = format!(
        "fleetwatch-remediator judge --results=/results --message-file=/dev/termination-log --gpus={gpus} --min-bus-gbs={}",
        pool.min_bus_bandwidth_gbs.unwrap_or(0.0)
    );
    let judge: Vec<_> = judge.split(' ').chain(tests.iter().map(|test| test.1)).collect();
    json!({
        "initContainers": Vec::from_iter(tests.iter().map(test)),
        "containers": [container("judge", &settings.own_image, json!(judge))],
        "volumes": [{"name": "results", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}],
    })
}
