//! The agent beside Debian's real slurmctld and slurmd.

use std::fs;
use std::process::Command;

use harness::{GpuNode, Process, Server, eventually, free_port, until};
use serde_json::json;

use crate::daemon;

#[tokio::test]
async fn a_slurm_job_is_listed_and_hit_and_a_drained_node_counts_as_cordoned() {
    let (dir, server) = (tempfile::tempdir().unwrap(), Server::start().await);
    server.register("hpc", "acme", "127.0.0.1").await;
    let (path, conf) = (dir.path().display(), dir.path().join("slurm.conf"));
    let user = String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout)
        .unwrap()
        .trim()
        .to_owned();
    let settings = format!(
        "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={}\nSlurmdPort={}\nAuthType=auth/none\nCredType=cred/none\n\
         CommunicationParameters=NoInAddrAny,NoCtldInAddrAny\nSlurmUser={user}\nSlurmdUser={user}\nStateSaveLocation={path}\n\
         SlurmdSpoolDir={path}\nSlurmctldPidFile={path}/1.pid\nSlurmdPidFile={path}/2.pid\nProctrackType=proctrack/pgid\nMailProg=/bin/true\n\
         SelectType=select/cons_tres\nGresTypes=gpu\nSlurmdParameters=config_overrides\nSchedulerParameters=batch_sched_delay=0\n\
         NodeName=c1 NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=2 Gres=gpu:h100:2\nPartitionName=batch Nodes=ALL Default=YES\n",
        free_port(),
        free_port()
    );
    fs::write(&conf, settings).unwrap();
    fs::write(
        dir.path().join("gres.conf"),
        "Name=gpu Type=h100 File=/dev/null\nName=gpu Type=h100 File=/dev/zero\n",
    )
    .unwrap();
    let slurm = |line: &str| {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env("SLURM_CONF", &conf).current_dir(&dir);
        command
    };
    let run = |line: &str| {
        Some(slurm(line).output().unwrap())
            .filter(|it| it.status.success())
            .map(|it| String::from_utf8(it.stdout).unwrap())
    };
    let _daemons = ["/usr/sbin/slurmctld -D", "/usr/sbin/slurmd -D -N c1"]
        .map(|line| Process::spawn(&mut slurm(line)));
    until("the node", async || run("sinfo -h -o %T").is_some_and(|state| state.trim() == "idle"))
        .await;

    let node = GpuNode::running("host-1", 2, 0);
    node.write("proc/sys/kernel/hostname", "localhost.example.com\n");
    let _agent = Process::spawn(
        daemon(&node)
            .env("SLURM_CONF", &conf)
            .env("PATH", "/usr/bin")
            .env("INGEST_URL", &server.ingest_url)
            .env("CLUSTER", "hpc"),
    );
    // It ends with this test, even if that fails.
    fs::write(
        dir.path().join("job"),
        format!("#!/bin/sh\nexec tail --pid={} -f /dev/null\n", std::process::id()),
    )
    .unwrap();
    let id = run("sbatch --parsable --account=physics --gres=gpu:2 job").unwrap().trim().to_owned();
    let listed =
        async |more: &str| server.api.items(&format!("/api/jobs?contains=PHYS&{more}")).await.pop();
    let job = eventually("the job", async || {
        listed("phase=running").await.filter(|job| job["gpus"] == 2)
    })
    .await;
    assert_eq!(
        json!(["namespace", "name", "kind", "nodes", "slurm"].map(|name| &job[name])),
        json!(["slurm", id, "SlurmJob", ["host-1"], {"user": user, "account": "physics", "partition": "batch"}])
    );

    let started = model::time::parse(job["started_at"].as_str().unwrap()).unwrap() / 1000;
    assert_eq!(
        run(&format!("env SLURM_TIME_FORMAT=%s squeue -h -j {id} -o %S")).unwrap().trim(),
        started.to_string()
    );
    node.log_xid(1, 79);
    let incident = eventually("the incident", async || {
        server.api.items("/api/incidents?kind=xid").await.pop()
    })
    .await;
    assert_eq!(
        server.api.items(&format!("/api/incidents/{}/jobs", incident["id"])).await[0]["name"],
        id
    );
    let verdict = server.cli(&["job", "stall", "hpc", &id]);
    assert!(verdict.contains("give sbatch:\n  --exclude=c1"), "{verdict}");
    assert!(
        run("sbatch --test-only job").is_some()
            && run("sbatch --test-only --exclude=c1 job").is_none()
    );

    let repair =
        async || server.api.get("/api/clusters/hpc/nodes/host-1").await["repair"]["state"].take();
    run("scontrol update node=c1 state=drain reason=State=IDLE").unwrap();
    until("the cordon", async || repair().await == "cordoned").await;
    run(&format!("scancel {id}")).unwrap();
    run("scontrol update node=c1 state=resume").unwrap();
    until("its end", async || {
        repair().await != "cordoned" && listed("phase=ended").await.is_some()
    })
    .await;
}
