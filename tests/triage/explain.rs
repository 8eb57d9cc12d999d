use std::io::Write;
use std::process::{Command, Output, Stdio};

use super::*;

fn explain(args: &[&str], input: &[u8]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleetwatch"));
    command
        .arg("explain")
        .args(args)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child.wait_with_output().unwrap()
}

#[test]
fn a_log_reads_the_same_however_it_was_saved() {
    let clean = format!(
        "[  100.000000] {XID_79}\n[  100.000010] NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.\n"
    );
    let windows = format!("\u{feff}Output of dmesg\r\n\r\n{}", clean.replace('\n', "\r\n"));
    let saved = [
        clean.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        clean.to_uppercase().replace('\n', "\r").into_bytes(),
        clean.replace("NVRM:", "\x1b[33mNVRM:\x1b[0m").into_bytes(),
        [b"\xe9\0\n", clean.as_bytes(), clean.as_bytes()].concat(),
    ];
    for bytes in saved {
        let answer: Value = serde_json::from_slice(&explain(&["--json"], &bytes).stdout).unwrap();
        let all = |list: &str, names| {
            answer[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| fields(item, names))
                .collect::<Vec<_>>()
        };
        assert_eq!(all("observations", "kind code pci blame"), ["xid 79 0000:3b:00 hardware"]);
        assert_eq!(all("incidents", "kind code blame action"), ["xid 79 hardware reboot_node"]);
    }
    assert!(
        String::from_utf8(explain(&[], clean.as_bytes()).stdout)
            .unwrap()
            .contains("Drain the node and reboot it")
    );
    let (quiet, empty) = (explain(&[], b"[1.0] eth0: link up\n"), explain(&[], b""));
    assert_eq!((&*quiet.stdout, &*quiet.stderr), (&b"No faults in this log.\n"[..], &b""[..]));
    assert!(String::from_utf8(empty.stderr).unwrap().contains("the log is empty"));
    let packed = explain(&[], b"\x1f\x8b\x08");
    assert!(!packed.status.success() && String::from_utf8(packed.stderr).unwrap().contains("zcat"));
}
