use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use harness::{Server, ServerBuilder};
use model::time::now_ms;

use super::shipper;
use crate::sender::{Sender, send_fault};

/// A server with telemetry and an incident that has paged.
async fn populated(builder: ServerBuilder) -> (Server, Sender, harness::Webhook) {
    let server = builder.start().await;
    server.register("east", "acme", "127.0.0.1").await;
    let (on_call, east) = (server.on_call().await, shipper(&server, "east", "127.0.0.1"));
    send_fault(&east, "node-1", now_ms()).await;
    let mut sender = Sender::new(east, "before");
    sender.send(500).await.unwrap();
    sender.check(&server.api).await;
    on_call.wait_for_pages(1).await;
    (server, sender, on_call)
}

/// The old token, allowlist, receiver and triage state all work: a repeat of the fault is known, and a new one pages.
async fn check_restored(new: &Server, old: &Server, sender: &Sender, on_call: &harness::Webhook) {
    let api = new.api.with_token(&old.api.token);
    sender.check(&api).await;
    let east = shipper(new, "east", "127.0.0.1");
    for node in ["node-1", "node-2"] {
        send_fault(&east, node, now_ms()).await;
    }
    let pages = on_call.wait_for_pages(2).await;
    assert_eq!(
        pages.iter().map(|page| &page["labels"]["node"]).collect::<Vec<_>>(),
        ["node-1", "node-2"]
    );
    assert_eq!(api.items("/api/incidents?cluster=east").await.len(), 2);
}

fn outcome(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// After the control database, and before the telemetry.
fn kill_halfway(command: &mut Command) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(first, "restored the control database");
}

fn start_error(mut fleetwatch: Command) -> String {
    outcome(fleetwatch.args(["serve", "--roles=api", "--api-addr=127.0.0.1:0"])).unwrap_err()
}

fn with_damage(file: &Path, attempt: impl FnOnce()) {
    let whole = std::fs::read(file).unwrap();
    std::fs::write(file, &whole[..whole.len() - 5]).unwrap();
    attempt();
    std::fs::write(file, whole).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_servers_backup_restores_whole_and_only_into_new_stores() {
    let (mut old, sender, on_call) = populated(Server::builder()).await;
    let folder = tempfile::tempdir().unwrap();
    let backup = folder.path().to_str().unwrap();
    old.cli(&["backup", backup]);
    assert!(old.cli_error(&["backup", backup]).contains("is not empty"));
    old.process.stop().await;
    assert!(old.cli_error(&["restore", backup]).contains("already holds telemetry"));
    assert!(
        old.cli_error(&["restore", backup, "--only=control"]).contains("already has customers")
    );

    let restore = |fleetwatch: &dyn Fn() -> Command| {
        with_damage(&folder.path().join("1/logs.native.zst"), || {
            let error = outcome(fleetwatch().args(["restore", backup])).unwrap_err();
            assert!(error.contains("1/logs.native.zst is damaged"), "{error}");
        });
        let unknown =
            outcome(fleetwatch().args(["restore", backup, "--only=telemetry"])).unwrap_err();
        assert!(unknown.contains("none of the backup's clusters"), "{unknown}");
        kill_halfway(fleetwatch().args(["restore", backup]));
        let copy = outcome(fleetwatch().args(["backup", &format!("{backup}-of-a-part")]));
        assert!(copy.unwrap_err().contains("hold only a part of the backup"));
        outcome(fleetwatch().args(["restore", backup, "--only=control"])).unwrap_err();
        assert!(start_error(fleetwatch()).contains("hold only a part of the backup"));
        outcome(fleetwatch().args(["restore", backup])).unwrap();
        outcome(fleetwatch().args(["restore", backup, "--only=telemetry"])).unwrap();
    };
    let new = Server::builder().start_after(restore).await;
    check_restored(&new, &old, &sender, &on_call).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn distributed_only_a_move_takes_both_stores_and_what_is_still_on_the_bus() {
    let (mut old, mut sender, on_call) = populated(Server::builder().embedded()).await;
    let revoked =
        old.api.post("/api/tokens", serde_json::json!({"kind": "api", "role": "admin"})).await;
    old.process.stop().await;
    old.restart_with(&["--roles=gateway"]).await;
    sender.send(50).await.unwrap();
    send_fault(&shipper(&old, "east", "127.0.0.1"), "node-2", now_ms()).await;

    let data_dir = old.data_dir();
    let relocate = |fleetwatch: &dyn Fn() -> Command| {
        let attempt = || outcome(fleetwatch().arg("move").arg("--data-dir").arg(&data_dir));
        assert!(attempt().unwrap_err().contains("another fleetwatch server is using"));
        old.process.kill();
        kill_halfway(fleetwatch().arg("move").arg("--data-dir").arg(&data_dir));
        assert!(start_error(fleetwatch()).contains("hold only a part of the data directory"));
        old.cli(&["token", "revoke", revoked["id"].as_str().unwrap()]);
        assert!(attempt().unwrap().contains("moved 1 unread messages"));
        assert!(attempt().unwrap_err().contains("if an earlier move finished"));
    };
    let new = Server::builder().distributed().start_after(relocate).await;
    let with_revoked = new.api.with_token(revoked["token"].as_str().unwrap());
    assert_eq!(with_revoked.get_with("/api/session", &[]).await.status, 401);
    check_restored(&new, &old, &sender, &on_call).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_after_a_kill_holds_all_that_was_acknowledged() {
    let mut old = Server::start().await;
    old.register("east", "acme", "127.0.0.1").await;
    let mut sender = Sender::new(shipper(&old, "east", "127.0.0.1"), "before");
    sender.send(3000).await.unwrap();
    old.process.kill();
    let folder = tempfile::tempdir().unwrap();
    let backup = folder.path().to_str().unwrap();
    old.cli(&["backup", backup]);

    let restore = |fleetwatch: &dyn Fn() -> Command| {
        _ = outcome(fleetwatch().args(["restore", backup])).unwrap()
    };
    let new = Server::builder().embedded().start_after(restore).await;
    sender.check(&new.api.with_token(&old.api.token)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn distributed_only_without_a_writer_no_other_bus_is_taken_for_the_servers() {
    let (mut ours, mut other) =
        (Server::builder().distributed().start().await, Server::builder().embedded().start().await);
    ours.process.stop().await;
    other.process.stop().await;
    let mut on_other_directory = ours.command();
    on_other_directory
        .env_remove("FLEETWATCH_KAFKA_BROKERS")
        .arg("flush")
        .arg("--data-dir")
        .arg(other.data_dir());
    for error in [
        ours.cli_error(&["flush", "--kafka-prefix=typo"]),
        outcome(&mut on_other_directory).unwrap_err(),
    ] {
        assert!(error.contains("The servers use the topics fleetwatch.*"), "{error}");
    }
    ours.cli(&["flush"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn distributed_only_restored_telemetry_is_read_as_soon_as_the_command_ends() {
    let mut old = Server::builder().embedded().start().await;
    old.register("east", "acme", "127.0.0.1").await;
    Sender::new(shipper(&old, "east", "127.0.0.1"), "before").send(100).await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let backup = folder.path().to_str().unwrap();
    old.cli(&["backup", backup]);
    old.process.kill();

    let control = |fleetwatch: &dyn Fn() -> Command| {
        _ = outcome(fleetwatch().args(["restore", backup, "--only=control"])).unwrap()
    };
    let new = Server::builder().distributed().start_after(control).await;
    new.catch_up().await;
    assert!(crate::sender::query(&new.api, "sequence[30m]").await.is_empty());
    new.cli(&["restore", backup, "--only=telemetry"]);
    assert_eq!(
        crate::sender::values(&crate::sender::query(&new.api, "sequence[30m]").await[0]).len(),
        100
    );
}
