//! `NodeRemediation`s. Each write names the version that it was decided on.

use anyhow::Result;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions};
use remediation::{Remediation, Spec, Status};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Cluster, GROUP, call, validity};

const FINALIZER: &str = "fleetwatch.trainy.ai/marks";

#[derive(Debug, Clone)]
pub struct StoredRemediation {
    pub name: String,
    pub version: String,
    pub remediation: Remediation,
    /// Why it cannot be used, and whether its condition says so.
    pub problem: Option<String>,
    pub shows_validity: bool,
    finalizers: Vec<String>,
}

impl From<DynamicObject> for StoredRemediation {
    fn from(mut object: DynamicObject) -> Self {
        let (spec, status) = (&mut object.data["spec"].take(), &object.data["status"]);
        // As people type it.
        if let Some(action) =
            spec["action"].as_str().and_then(|text| text.parse::<remediation::Action>().ok())
        {
            spec["action"] = json!(action);
        }
        let spec = Option::<Spec>::deserialize(&*spec).map_err(|error| format!("spec: {error}"));
        let parsed = status
            .get("phase")
            .map(|_| Status::deserialize(status).map_err(|error| format!("status: {error}")));
        let problem = spec
            .as_ref()
            .err()
            .or(parsed.as_ref().and_then(|parsed| parsed.as_ref().err()))
            .cloned();
        let remediation = Remediation {
            uid: object.uid().unwrap_or_default(),
            spec: spec.ok().flatten().unwrap_or_default(),
            status: parsed.and_then(Result::ok),
            has_finalizer: object.finalizers().iter().any(|name| name == FINALIZER),
            is_deleted: object.metadata.deletion_timestamp.is_some(),
        };
        Self {
            name: object.name_any(),
            version: object.resource_version().unwrap_or_default(),
            remediation,
            shows_validity: status["conditions"] == validity(problem.as_deref()),
            problem,
            finalizers: object.finalizers().to_vec(),
        }
    }
}

impl Cluster {
    pub fn remediations(&self) -> Api<DynamicObject> {
        self.custom(GROUP, "v1alpha1", "NodeRemediation")
    }

    pub async fn remediation(&self, name: &str) -> Result<Option<StoredRemediation>> {
        Ok(call(self.remediations().get_opt(name)).await?.map(Into::into))
    }

    pub async fn all_remediations(&self) -> Result<Vec<StoredRemediation>> {
        Ok(call(self.remediations().list(&Default::default()))
            .await?
            .into_iter()
            .map(Into::into)
            .collect())
    }

    pub async fn create_remediation(&self, node: &str) -> Result<StoredRemediation> {
        let metadata = json!({"name": node, "finalizers": [FINALIZER]});
        let object = json!({"apiVersion": format!("{GROUP}/v1alpha1"), "kind": "NodeRemediation", "metadata": metadata, "spec": {}});
        Ok(call(
            self.remediations().create(&PostParams::default(), &serde_json::from_value(object)?),
        )
        .await?
        .into())
    }

    pub async fn delete_remediation(&self, stored: &StoredRemediation) -> Result<()> {
        let same = Preconditions {
            resource_version: Some(stored.version.clone()),
            uid: Some(stored.remediation.uid.clone()),
        };
        call(self.remediations().delete(&stored.name, &DeleteParams::default().preconditions(same)))
            .await
            .map(drop)
    }

    pub async fn set_finalizer(
        &self,
        stored: &StoredRemediation,
        is_set: bool,
    ) -> Result<StoredRemediation> {
        let others = stored.finalizers.iter().map(String::as_str).filter(|name| *name != FINALIZER);
        let finalizers: Vec<_> = others.chain(is_set.then_some(FINALIZER)).collect();
        let patch = Patch::Merge(
            json!({"metadata": {"resourceVersion": stored.version, "finalizers": finalizers}}),
        );
        Ok(call(self.remediations().patch(&stored.name, &PatchParams::default(), &patch))
            .await?
            .into())
    }

    /// Without a `status`, it sets only the condition.
    pub async fn set_status(
        &self,
        stored: &StoredRemediation,
        status: Option<&Status>,
    ) -> Result<StoredRemediation> {
        let mut status: Value = json!(status);
        status["conditions"] = validity(stored.problem.as_deref());
        let patch = Patch::Merge(
            json!({"metadata": {"resourceVersion": stored.version}, "status": status}),
        );
        Ok(call(self.remediations().patch_status(&stored.name, &PatchParams::default(), &patch))
            .await?
            .into())
    }
}
