//! What training pods print, as a Collector ships it.

use std::ops::Range;

use simulator::{LogLine, Request, Rng};

use crate::workload::cluster_id;

/// The Collector's batch size.
pub const LINES_PER_REQUEST: usize = 8192;
const NODES: usize = 64;
const PODS_PER_NODE: usize = 4;
pub const RARE_WORDS: usize = 7;
/// How many lines have each rare word.
pub const RARE_LINES: usize = 3;

pub fn rare_word(index: usize) -> String {
    format!("unobtainium{}", char::from(b'a' + index as u8))
}

/// `count` lines, spread evenly over `period_ms`.
pub struct Lines {
    pub count: usize,
    pub period_ms: Range<i64>,
    pub seed: u64,
}

impl Lines {
    /// Each comes from one node.
    pub fn requests(&self) -> impl Iterator<Item = Request> {
        (0..self.count).step_by(LINES_PER_REQUEST).map(|first| {
            let mut noise = Rng::new(self.seed, first as u64);
            let node = first / LINES_PER_REQUEST % NODES;
            let numbers = first..self.count.min(first + LINES_PER_REQUEST);
            let lines: Vec<_> = numbers.map(|number| self.line(number, node, &mut noise)).collect();
            Request::logs(&cluster_id(0), &lines)
        })
    }

    pub fn time_ms(&self, number: usize) -> i64 {
        let Range { start, end } = self.period_ms;
        start + (end - start) * number as i64 / self.count as i64
    }

    fn line(&self, number: usize, node: usize, noise: &mut Rng) -> LogLine {
        let (rank, step) = (node * PODS_PER_NODE + noise.below(PODS_PER_NODE), number / 500);
        let spacing = (self.count / (RARE_WORDS * RARE_LINES)).max(1);
        let text = match noise.below(10) {
            _ if number.is_multiple_of(spacing) && number / spacing < RARE_WORDS * RARE_LINES => {
                format!(
                    "[rank {rank}] ERROR cannot import {}",
                    rare_word(number / spacing % RARE_WORDS)
                )
            }
            0..5 => format!(
                "[rank {rank}] INFO step {step} | loss {:.4} | grad norm {:.3} | lr {:.2e} | {} tokens/s | mfu {:.1}%",
                noise.between(1.8, 2.4),
                noise.between(0.2, 1.5),
                noise.between(1e-4, 3e-4),
                11_000 + noise.below(2000),
                noise.between(38.0, 44.0),
            ),
            5..7 => format!(
                "gpu-node-{node}:{}:{} [{}] NCCL INFO AllReduce: opCount {:x} count {} datatype 7 op 0 root 0 stream 0x55d0c8a1",
                1200 + rank,
                1300 + rank,
                rank % 8,
                step * 4 + noise.below(4),
                1 << (18 + noise.below(8)),
            ),
            7..9 => format!(
                "[rank {rank}] DEBUG loader read s3://corpus/v3/shard-{:05}.tar in {} ms, queue depth {}",
                noise.below(50_000),
                20 + noise.below(400),
                noise.below(16),
            ),
            _ => format!(
                r#"{{"level":"info","msg":"request served","id":"{}","status":200,"prompt_tokens":{},"latency_ms":{}}}"#,
                noise.uuid(),
                noise.below(4000),
                noise.below(9000),
            ),
        };
        let (node, pod) = (format!("gpu-node-{node}"), format!("pretrain-worker-{rank}"));
        LogLine::pod(&node, "research", &pod, self.time_ms(number), &text)
    }
}
