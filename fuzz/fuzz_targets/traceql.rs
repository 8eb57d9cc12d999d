#![no_main]

use traceql::{parse, parse_tags};

libfuzzer_sys::fuzz_target!(|input: &str| {
    for error in [parse(input).err(), parse_tags(input).err()].into_iter().flatten() {
        assert!(!error.to_string().is_empty());
    }
});
