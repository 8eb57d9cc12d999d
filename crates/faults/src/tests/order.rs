//! Late, shuffled and repeated signals end in the same incidents as ordered ones.

use proptest::prelude::*;

use super::*;

const MINUTES: i64 = 40;

#[derive(Debug, Clone)]
struct Story {
    /// Minute, GPU and code.
    xids: Vec<(i64, u8, u32)>,
    ecc: Option<i64>,
    condition: Option<(i64, i64)>,
    vanishes: Option<i64>,
    reboot: Option<i64>,
    cordon: Option<(i64, i64)>,
    replay: Option<i64>,
}

impl Story {
    fn signals(&self) -> Vec<FaultSignals> {
        let boot = |minute| self.reboot.filter(|at| *at <= minute).unwrap_or(-DAY);
        let during = |span: Option<(i64, i64)>, minute| {
            f64::from(span.is_some_and(|(from, length)| (from..from + length).contains(&minute)))
        };
        let mut signals = Vec::new();
        for minute in 0..MINUTES {
            let since =
                |at: Option<i64>| at.is_some_and(|at| at <= minute && boot(at) == boot(minute));
            let mut scrape = vec![
                booted(minute, boot(minute)),
                gpu("GPU_UTIL", 0, minute, 50.0),
                gpu("ECC_DBE_VOL_TOTAL", 0, minute, f64::from(since(self.ecc))),
                condition("n1", "trainy.ai/GpuXid", minute, during(self.condition, minute)),
                cordon(minute, during(self.cordon, minute)),
            ];
            scrape.extend((!since(self.vanishes)).then(|| gpu("GPU_UTIL", 1, minute, 50.0)));
            let series = scrape.into_iter().flat_map(|signals| signals.series).collect();
            signals.push(FaultSignals { series, received_ms: ms(minute), ..Default::default() });
            for &(at, index, code) in &self.xids {
                let replayed =
                    self.replay == Some(minute) && at < minute && boot(at) == boot(minute);
                if at == minute || replayed {
                    signals.push(line("n1", minute, &stamped(at - boot(at), &xid(index, code))));
                }
            }
        }
        signals
    }
}

fn stories() -> impl Strategy<Value = (Story, Vec<usize>)> {
    let minute = || prop::option::of(1..MINUTES);
    let span = || prop::option::of((1..MINUTES, 1..15i64));
    let codes = prop::sample::select(vec![13, 45, 48, 63, 79, 94, 119]);
    let xids = prop::collection::vec((1..MINUTES, 0..2u8, codes), 0..5);
    let story = (xids, minute(), span(), minute(), minute(), span(), minute());
    story.prop_flat_map(|(xids, ecc, condition, vanishes, reboot, cordon, replay)| {
        let story = Story { xids, ecc, condition, vanishes, reboot, cordon, replay };
        let count = story.signals().len();
        (
            Just(story),
            Just((0..count).chain((0..count).step_by(7)).collect::<Vec<_>>()).prop_shuffle(),
        )
    })
}

fn outcome(rig: &Rig) -> Vec<String> {
    let describe = |Incident { verdict: v, state, .. }: &Incident| {
        format!(
            "{} {} {:?} {} {} {state}",
            (v.first_seen_at.0 - START_MS) / MINUTE_MS,
            v.rule,
            v.gpu,
            v.severity,
            v.action
        )
    };
    let mut incidents: Vec<_> = rig.0.incidents().into_iter().map(describe).collect();
    incidents.sort();
    incidents
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 80, max_shrink_iters: 300, failure_persistence: None, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_order_of_arrival_gives_the_same_incidents((story, order) in stories()) {
        let signals = story.signals();
        let (mut ordered, mut shuffled) = (Rig::default(), Rig::default());
        ordered.send(signals.clone());
        ordered.0.evaluate(ms(2 * MINUTES));
        shuffled.send((0..).zip(order).map(|(step, at)| FaultSignals { received_ms: ms(MINUTES) + step, ..signals[at].clone() }));
        shuffled.0.evaluate(ms(2 * MINUTES));
        prop_assert_eq!(outcome(&ordered), outcome(&shuffled), "{:?}", story);
    }
}
