//! The Compose file, the scripts, the release archive, and the service's own alerts and dashboard.

use std::fs;
use std::process::Command;

use harness::{ApiClient, Process, free_port, tools};
use serde_json::{Value, json};

use super::{assert_server_takes, in_repository, output_of};

#[test]
fn the_compose_file_is_valid_and_runs_every_role_with_real_settings() {
    let Some(tools) = tools::kubernetes() else { return };
    let required = [("STORE_PASSWORD", "one"), ("GRAFANA_PASSWORD", "two"), ("TLS_DIR", "/tls")];
    let mut compose = Command::new(tools.join("docker-compose"));
    compose
        .args(["--env-file=/dev/null", "config", "--format=json"])
        .current_dir(in_repository("."));
    for (name, _) in required {
        assert!(
            !compose.envs(required).env_remove(name).output().unwrap().status.success(),
            "{name} has a default"
        );
    }
    let config = output_of(compose.envs(required));
    let services = &serde_json::from_str::<Value>(&config).unwrap()["services"];
    for role in ["gateway", "writer", "triage", "alerting", "api"] {
        let service = &services[role];
        assert_eq!(service["command"], json!(["serve", format!("--roles={role}")]));
        let variables = service["environment"].as_object().unwrap().keys().map(String::as_str);
        assert_server_takes(service["command"].as_array().unwrap(), variables);
    }
    for mount in services["grafana"]["volumes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|mount| mount["type"] == "bind")
    {
        assert!(fs::exists(mount["source"].as_str().unwrap()).unwrap(), "{mount}");
    }
}

#[test]
fn every_script_passes_shellcheck() {
    let Some(tools) = tools::kubernetes() else { return };
    let scripts =
        fs::read_dir(in_repository("scripts")).unwrap().map(|entry| entry.unwrap().path());
    let scripts = scripts
        .filter(|path| fs::read(path).is_ok_and(|text| text.starts_with(b"#!/usr/bin/env bash")));
    let mut shellcheck = Command::new(tools.join("shellcheck"));
    shellcheck.args(["--external-sources", "--check-sourced"]).current_dir(in_repository("."));
    output_of(shellcheck.args(["deploy/bundle/install.sh", ".ci/run"]).args(scripts));
}

#[test]
fn our_alerts_fire_when_they_should_and_name_only_metrics_that_exist() {
    let cases = in_repository("tests/deploy/alerts.test.yaml");
    output_of(Command::new(tools::program("promtool")).args(["test", "rules"]).arg(cases));

    let names_in = |folders: &[&str]| {
        let mut grep = Command::new("grep");
        grep.args(["-rhoE", "--exclude-dir=web", "fleetwatch_[a-z_]+"]);
        output_of(grep.args(folders.iter().map(|folder| in_repository(folder))))
    };
    let recorded = names_in(&["crates", "services"]);
    for name in names_in(&["deploy/monitoring"]).lines() {
        let name = name.trim_end_matches("_bucket").trim_end_matches("_count");
        assert!(recorded.lines().any(|known| known == name), "nothing records {name}");
    }

    let dashboard = fs::read(in_repository("deploy/monitoring/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_slice(&dashboard).unwrap();
    let rule = |panel: &Value| {
        let expr = panel["targets"][0]["expr"].as_str().unwrap().replace("$__rate_interval", "1m");
        json!({"record": format!("panel_{}", panel["id"]), "expr": expr})
    };
    let rules: Vec<_> = dashboard["panels"].as_array().unwrap().iter().map(rule).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!({"groups": [{"name": "panels", "rules": rules}]}).to_string()).unwrap();
    output_of(Command::new(tools::program("promtool")).args(["check", "rules"]).arg(file.path()));
}

#[tokio::test]
async fn the_release_archive_serves_with_no_other_program_and_no_cache() {
    let dir = tempfile::tempdir().unwrap();
    let mut release = Command::new(in_repository("scripts/release"));
    release.env("FLEETWATCH_BINARY", env!("CARGO_BIN_EXE_fleetwatch"));
    output_of(release.arg("release.tar").current_dir(&dir));
    output_of(
        Command::new("tar").args(["-xf", "release.tar", "--strip-components=1"]).current_dir(&dir),
    );

    let fleetwatch = || {
        let mut command = Command::new(dir.path().join("fleetwatch"));
        command.env_clear().env("PATH", "/nowhere").env("HOME", dir.path()).current_dir(&dir);
        command
    };
    let unpacked = output_of(
        Command::new("tar").args(["-xvf", "fleetwatch-agent-release.tar"]).current_dir(&dir),
    );
    let unit = fs::read_to_string(dir.path().join(unpacked.lines().last().unwrap())).unwrap();
    let for_hosts = unit
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart=/")?.strip_suffix(" run"))
        .unwrap();
    for program in ["fleetwatch-agent", "fleetwatch-remediator", for_hosts] {
        let version = output_of(Command::new(dir.path().join(program)).arg("--version"));
        assert!(program.ends_with(version.split(' ').next().unwrap()), "{version}");
    }
    let [api, ingest, grpc] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    let addresses = ["--api-addr", &api, "--ingest-addr", &ingest, "--grpc-addr", &grpc];
    let mut server = Process::spawn(fleetwatch().arg("serve").args(addresses));
    server.ready_at(&format!("http://{api}/readyz")).await;
    let token = output_of(fleetwatch().args(["token", "create", "--role=admin"]));
    let api = ApiClient::new(format!("http://{api}"), token.trim().to_owned());
    api.post("/api/clusters", json!({"id": "train"})).await;
    assert_eq!(api.get("/prometheus/api/v1/query?query=up").await["status"], "success");
    assert!(server.stop().await.success());
}
