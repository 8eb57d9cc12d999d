//! What tenants' own programs emit: a trainer's progress, and a model server's requests with their traces.

use model::time::{NS_PER_MS, SECOND_MS};
use serde_json::json;

use crate::job::Tenant;
use crate::rng::Rng;
use crate::{Batch, LogLine, Span};

const STEP_MS: i64 = 2 * SECOND_MS;

/// Adds what the pod emits at one scrape.
pub fn emit(batch: &mut Batch, tenant: &Tenant, node: &str, now_ms: i64) {
    let Tenant { job, pod, load } = tenant;
    let mut rng = Rng::named(now_ms as u64, &pod.uid);
    let age_ms = now_ms - job.start_ms - job.plan.startup_ms;
    let step = age_ms / STEP_MS;
    let text = if age_ms < 0 {
        format!("level=info msg=\"loading weights\" loaded={:.0}%", load.memory / 0.9 * 100.0)
    } else if job.plan.kind.serves() {
        request(batch, tenant, node, now_ms, &mut rng)
    } else if load.written_bytes > 0.0 {
        format!("level=info msg=\"writing checkpoint\" path=/data/{}/{}", job.plan.name, pod.name)
    } else if load.work == 0.0 {
        "level=error msg=\"NCCL all-reduce has not completed\"".to_owned()
    } else if pod.node == job.plan.nodes.start {
        let loss = (1.6 + 40.0 / (step as f64 + 25.0).sqrt()) * rng.wobble(0.03);
        let tokens = 96_000.0 * load.work * job.pods.len() as f64;
        format!(
            "level=info msg=\"trained\" step={step} loss={loss:.4} tokens_per_second={tokens:.0}"
        )
    } else {
        return;
    };
    batch.logs.push(LogLine::pod(node, &job.plan.namespace, &pod.name, now_ms, &text));
}

/// Traces a request that has just been answered, and returns its line in the access log.
fn request(batch: &mut Batch, tenant: &Tenant, node: &str, now_ms: i64, rng: &mut Rng) -> String {
    let (failed, model) = (rng.chance(0.05), &tenant.job.plan.name);
    let [queue, prefill, decode] =
        [(1.0, 400.0 * tenant.load.utilisation), (20.0, 120.0), (200.0, 2500.0)]
            .map(|(least, most)| rng.between(least, most) as i64);
    let (total, trace_id) =
        (queue + prefill + decode + 6, u128::from(rng.bits()) << 64 | u128::from(rng.bits()));
    let ids = [(); 5].map(|()| rng.bits());
    let spans = [
        ("sim-router", "POST /v1/completions", None, 0, total, failed),
        (model, "generate", Some(0), 3, total - 6, failed),
        (model, "queue", Some(1), 3, queue, false),
        (model, "prefill", Some(1), 3 + queue, prefill, false),
        (model, "decode", Some(1), 3 + queue + prefill, decode, failed),
    ];
    for (span_id, (service, name, parent, offset_ms, duration_ms, failed)) in
        ids.into_iter().zip(spans)
    {
        batch.spans.push(Span {
            trace_id,
            span_id,
            parent_span_id: parent.map(|parent: usize| ids[parent]),
            service: service.to_owned(),
            name: name.to_owned(),
            node: node.to_owned(),
            start_ns: (now_ms - total + offset_ms) * NS_PER_MS,
            duration_ns: duration_ms * NS_PER_MS,
            failed,
        });
    }
    let (level, status) = if failed { ("error", 500) } else { ("info", 200) };
    json!({
        "level": level, "path": "/v1/completions", "status": status, "duration_ms": total,
        "trace_id": format!("{trace_id:032x}"),
    })
    .to_string()
}
