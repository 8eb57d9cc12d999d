//! The bundle as it is handed out, before it meets a cluster.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use harness::{Server, tools, until};
use model::time::now_ms;
use reqwest::Method;
use serde_json::Value;
use simulator::Shipper;

use super::{assert_has, in_repository, output_of};

const INGEST_URL: &str = "https://ingest.example.com/gpu";

#[tokio::test]
async fn the_command_and_the_api_hand_out_the_same_filled_in_directory() {
    let server = Server::builder()
        .args(["--roles=api"])
        .env("FLEETWATCH_IMAGE_REPOSITORY", "registry.example.com:5000/gpu/")
        .env("FLEETWATCH_INGEST_URL", &format!("{INGEST_URL}/"));
    let server = server.start().await;
    server.register("train", "acme", "127.0.0.1").await;
    let dir = tempfile::tempdir().unwrap();
    let written = dir.path().join("written");
    let bundle =
        ["cluster", "bundle", "train", "--gpu-vendor=amd", "--output", written.to_str().unwrap()];
    server.cli(&bundle);

    let tokens = server.cli(&["token", "list"]);
    assert_has(&server.cli_error(&bundle), "name another directory with --output");
    assert_has(&server.cli_error(&["cluster", "bundle", "absent"]), "absent");
    assert_has(
        &server.cli_error(&["cluster", "bundle", "train", "--ingest-url=https://a/$(id)"]),
        "special characters",
    );
    let customer = server.api_of("acme").await;
    assert_eq!(customer.call(Method::POST, "/api/clusters/train/bundle", None).await.status, 403);
    assert_eq!(
        server.api.call(Method::POST, "/api/clusters/absent/bundle", None).await.status,
        404
    );
    assert_eq!(
        server.cli(&["token", "list"]).matches("ingest for").count(),
        tokens.matches("ingest for").count()
    );

    let download = server
        .api
        .request(Method::POST, "/api/clusters/train/bundle?gpu_vendor=amd")
        .send()
        .await
        .unwrap();
    assert_eq!(
        download.headers()["content-disposition"],
        "attachment; filename=\"fleetwatch-train.tar.gz\""
    );
    fs::write(dir.path().join("bundle.tgz"), download.bytes().await.unwrap()).unwrap();
    output_of(Command::new("tar").args(["-xzf", "bundle.tgz"]).current_dir(&dir));
    let downloaded = dir.path().join("fleetwatch-train");
    output_of(Command::new("diff").args(["-r", "-I", "^TOKEN="]).args([&written, &downloaded]));
    // Every source is in it, and only these differ from theirs.
    let filled_in = ["-r", "-x", "*.md", "-x", "*.conf", "-x", "values.yaml"];
    output_of(
        Command::new("diff").args(filled_in).args([&written, &in_repository("deploy/bundle")]),
    );
    for directory in [&written, &downloaded] {
        for path in ["fleetwatch.conf", "fleetwatch-agent.conf"].map(|name| directory.join(name)) {
            assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
            assert_has(
                &fs::read_to_string(path).unwrap(),
                &format!("CLUSTER=train\nINGEST_URL={INGEST_URL}\nTOKEN=ey"),
            );
        }
        assert_has(
            &fs::read_to_string(directory.join("fleetwatch.conf")).unwrap(),
            "GPU_VENDOR=amd\n",
        );
        let values: Value = serde_saphyr::from_str(
            &fs::read_to_string(directory.join("chart/values.yaml")).unwrap(),
        )
        .unwrap();
        assert_eq!(
            [&values["cluster"], &values["gpuVendor"], &values["images"]["repository"]],
            ["train", "amd", "registry.example.com:5000/gpu"]
        );
    }
    assert_has(&fs::read_to_string(written.join("WHAT-LEAVES.md")).unwrap(), INGEST_URL);

    let printed = output_of(Command::new(downloaded.join("install.sh")).arg("--snippets"));
    let snippets = customer.items("/api/clusters/train/snippets").await;
    assert_eq!(snippets.len(), printed.matches("---\n").count());
    assert_eq!(server.cli(&["cluster", "snippets", "train"]), printed.trim_end());
    for snippet in &snippets {
        let text = snippet["text"].as_str().unwrap();
        assert_has(&printed, text);
        assert!(serde_saphyr::from_str::<Value>(text).unwrap().is_object());
        if snippet["name"] == "prometheus" {
            let file = server.write_file("prometheus.yml", text);
            output_of(Command::new(tools::program("promtool")).args([
                "check",
                "config",
                "--syntax-only",
                &file,
            ]));
        }
    }
}

#[tokio::test]
async fn a_bundle_makes_a_new_cluster_require_tokens_and_shuts_out_no_running_shipper() {
    let server = Server::builder()
        .args(["--roles=gateway,api"])
        .env("FLEETWATCH_INGEST_URL", INGEST_URL)
        .start()
        .await;
    let push = async |id| {
        let up = [simulator::series("up", &[], &[(now_ms(), 1.0)])];
        Shipper::new(&server.ingest_url, id).unwrap().metrics(&up).await.unwrap().status
    };
    for id in ["new", "running"] {
        server.register(id, "acme", "127.0.0.1").await;
    }
    assert_eq!(push("running").await, 204);
    until("the push to be recorded", async || {
        server.api.get("/api/clusters/running/status").await["accepted"]["metrics"].is_object()
    })
    .await;
    for (id, status) in [("new", 401), ("running", 204)] {
        let bundle = server.data_dir().with_file_name(id);
        server.cli(&["cluster", "bundle", id, "--output", bundle.to_str().unwrap()]);
        assert_eq!(push(id).await, status, "{id}");
    }
}

#[test]
fn settings_are_read_as_people_type_them_and_never_executed() {
    let dir = tempfile::tempdir().unwrap();
    let clean = fs::read_to_string(in_repository("deploy/bundle/fleetwatch.conf"))
        .unwrap()
        .replace("@CLUSTER@", "train")
        .replace("@INGEST_URL@", INGEST_URL)
        .replace("@TOKEN@", "a.b.c")
        .replace("@GPU_VENDOR@", "nvidia");
    let read = |settings: &str| {
        fs::write(dir.path().join("settings"), settings).unwrap();
        let mut script = Command::new(in_repository("deploy/bundle/install.sh"));
        let output =
            script.args(["--snippets", "--config", "settings"]).current_dir(&dir).output().unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout).unwrap()),
            false => Err(String::from_utf8(output.stderr).unwrap()),
        }
    };
    let typed = clean
        .replace("GPU_VENDOR=nvidia", "  gpu_vendor = \"NVIDIA\"  # checked")
        .replace("CLUSTER=train", "export CLUSTER='train' # it's ours")
        .replace("kube-system,monitoring,", "kube-system, Monitoring,,monitoring ")
        .replace('\n', "\r\n");
    assert_eq!(read(&format!("\u{feff}{}", typed.trim_end())).unwrap(), read(&clean).unwrap());

    let listed = clean.lines().find(|line| line.starts_with("NAMESPACES=")).unwrap();
    let none = read(&clean.replace(listed, "NAMESPACES=")).unwrap();
    assert_has(&none, r#"namespaces: ["dmesg-logging", "fleetwatch-shippers"]"#);

    for (from, to, error) in [
        (listed, "NAMESPACES=kube-*", "NAMESPACES must be names separated by commas"),
        (listed, "NAMESPACE=kube-system", "there is no setting NAMESPACE"),
        (listed, "", "does not set NAMESPACES"),
        ("CLUSTER=train", "CLUSTER=$(touch executed)", "line 4: CLUSTER must be"),
        ("CLUSTER=train", "CLUSTER=train\nCLUSTER=test", "CLUSTER is set twice"),
        ("\nAGENT=on", "\nAGENT=off", "the agent ships the kernel log"),
        ("\nAGENT=on", "\nEXPECTED_GPU=8", "there is no setting EXPECTED_GPU"),
        ("\nAGENT=on", "\nDRAIN_POLICY=ask", "DRAIN_POLICY must be"),
        ("\nAGENT=on", "\nRDMA_INTERFACES=\"a\",\"b\"", "one pair of quotes"),
        ("CLUSTER=train", "CLUSTER=\"train #2\"", "CLUSTER must be"),
        ("CLUSTER=train", "CUSTOMER=train", "goes after --take-over"),
    ] {
        assert_has(&read(&clean.replace(from, to)).unwrap_err(), error);
    }
    assert!(!dir.path().join("executed").exists());
}

#[test]
fn the_chart_has_the_bundles_defaults_and_takes_every_documented_setting() {
    let read = |path: &str| fs::read_to_string(in_repository(path)).unwrap();
    let values: Value = serde_saphyr::from_str(&read("deploy/bundle/chart/values.yaml")).unwrap();
    let namespaces =
        Vec::from_iter(values["namespaces"].as_array().unwrap().iter().filter_map(Value::as_str));
    assert_has(
        &read("deploy/bundle/fleetwatch.conf"),
        &format!("\nNAMESPACES={}\n", namespaces.join(",")),
    );
    for chart in ["deploy/bundle/chart", "deploy/helm/fleetwatch"] {
        assert_has(
            &read(&format!("{chart}/Chart.yaml")),
            concat!("appVersion: ", env!("CARGO_PKG_VERSION"), "\n"),
        );
    }

    let known = [
        "values.schema.json",
        "values.yaml",
        "templates/_helpers.tpl",
        "templates/agent.yaml",
        "templates/remediator.yaml",
    ]
    .map(|file| read(&format!("deploy/bundle/chart/{file}")))
    .concat();
    let only_outside_pods =
        ["TOKEN", "CUSTOMER", "KUBE_CONTEXT", "STATE_DIR", "REMEDIATION_TOKEN_FILE"];
    let docs = read("docs/reference/variables.md");
    let cells = docs.lines().filter_map(|line| line.strip_prefix("| `")?.split(" | ").next());
    let is_variable = |word: &&str| {
        word.len() > 3 && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    let names = Vec::from_iter(cells.flat_map(|cell| cell.split('`')).filter(is_variable));
    assert!(names.len() > 60, "{names:?}");
    for name in names {
        assert!(
            known.contains(name) || only_outside_pods.contains(&name),
            "the chart cannot set {name}"
        );
    }
}
