//! Leader election, so that two replicas never spend one budget twice.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{Api, ObjectMeta, PostParams};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{Cluster, call};

const NAME: &str = "fleetwatch-remediator";
/// If no other replica takes over, other nodes' work must go on.
const STEP_DOWN_INTERVAL: Duration = Duration::from_secs(300);

pub struct Election {
    api: Api<Lease>,
    identity: String,
    duration: Duration,
    stepped_down: Cell<Option<Instant>>,
    wants_out: Notify,
}

impl Election {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            api: Api::default_namespaced(cluster.client.clone()),
            identity: format!(
                "{}-{:08x}",
                cluster.settings.own_node.as_deref().unwrap_or(NAME),
                rand::random::<u32>()
            ),
            duration: cluster.settings.lease,
            stepped_down: Cell::default(),
            wants_out: Notify::new(),
        }
    }

    /// Never returns. `lead` is dropped, wherever it stands, before another replica can take over.
    pub async fn run(&self, lead: impl AsyncFn()) {
        loop {
            let (lease, asked) = self.acquire().await;
            tracing::info!("leading");
            tokio::select! {
                // After a pause of the process, the lease is looked at before anything is written.
                biased;
                () = self.keep(lease, asked) => tracing::warn!("no longer leading"),
                () = self.wants_out.notified() => {
                    tracing::info!("stepping down, since this node is to be repaired");
                    self.resign().await;
                    sleep(self.duration / 2).await;
                }
                () = lead() => {}
            }
        }
    }

    pub fn step_down(&self) {
        if self.stepped_down.get().is_none_or(|at| at.elapsed() >= STEP_DOWN_INTERVAL) {
            self.stepped_down.set(Some(Instant::now()));
            self.wants_out.notify_one();
        }
    }

    fn holder(lease: &Lease) -> Option<&String> {
        lease.spec.as_ref()?.holder_identity.as_ref()
    }

    /// Another's lease has run out once it has stayed unchanged for its duration, by our own clock.
    async fn acquire(&self) -> (Lease, Instant) {
        let (mut seen, mut last_error) = ((None, Instant::now()), String::new());
        loop {
            let asked = Instant::now();
            let attempt = async {
                let Some(lease) = call(self.api.get_opt(NAME)).await? else {
                    let metadata = ObjectMeta { name: Some(NAME.into()), ..ObjectMeta::default() };
                    return call(self.api.create(&PostParams::default(), &self.held(metadata)))
                        .await
                        .map(Some);
                };
                if seen.0 != lease.metadata.resource_version {
                    seen = (lease.metadata.resource_version.clone(), Instant::now());
                }
                let seconds =
                    lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds).unwrap_or(0);
                let has_run_out = seen.1.elapsed().as_secs() >= u64::from(seconds.unsigned_abs());
                match Self::holder(&lease).is_none_or(|holder| *holder == self.identity)
                    || has_run_out
                {
                    true => self.renew(&lease).await.map(Some),
                    false => Ok(None),
                }
            };
            match attempt.await.map_err(|error| format!("{error:#}")) {
                Ok(Some(lease)) => return (lease, asked),
                Err(error) if error != last_error => {
                    tracing::warn!(error, "cannot take the lease; trying again");
                    last_error = error;
                }
                _ => {}
            }
            sleep(self.duration / 8).await;
        }
    }

    fn held(&self, metadata: ObjectMeta) -> Lease {
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.duration.as_secs() as i32),
            renew_time: Some(MicroTime(k8s_openapi::jiff::Timestamp::now())),
            ..LeaseSpec::default()
        };
        Lease { metadata, spec: Some(spec) }
    }

    /// It fails if the lease has changed since it was read.
    async fn renew(&self, lease: &Lease) -> Result<Lease> {
        call(self.api.replace(NAME, &PostParams::default(), &self.held(lease.metadata.clone())))
            .await
    }

    /// Returns once it can no longer be sure of the lease.
    async fn keep(&self, mut lease: Lease, mut asked: Instant) {
        loop {
            let valid_until = asked + self.duration * 2 / 3;
            let renew = async {
                sleep(self.duration / 5).await;
                (Instant::now(), self.renew(&lease).await)
            };
            let Ok((at, Ok(renewed))) = timeout_at(valid_until, renew).await else { return };
            (lease, asked) = (renewed, at);
        }
    }

    /// So that another replica need not wait.
    pub async fn resign(&self) {
        let resign = async {
            let lease = call(self.api.get(NAME)).await?;
            ensure!(Self::holder(&lease) == Some(&self.identity));
            call(self.api.replace(
                NAME,
                &PostParams::default(),
                &Lease { spec: Some(LeaseSpec::default()), ..lease },
            ))
            .await
        };
        let _ = timeout(Duration::from_secs(2), resign).await;
    }
}
