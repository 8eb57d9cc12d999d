//! What applying a file changes, or would change.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::{Result, Tx};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ApplyOptions {
    /// Report the changes and make none.
    #[serde(default)]
    pub dry_run: bool,
    /// Delete what is no longer listed.
    #[serde(default)]
    pub prune: bool,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Applied {
    pub changes: Vec<Change>,
    /// What exists, is not listed and was left alone, such as `receiver on-call`.
    pub unlisted: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = AppliedChange)]
pub struct Change {
    /// `create`, `update` or `delete`.
    pub action: String,
    /// Such as `receiver`.
    pub kind: String,
    pub name: String,
    /// For an update: `field: old -> new`, or a text's lines with `-` and `+`.
    pub diff: Vec<String>,
}

impl Change {
    /// Compares field by field. The values must hold no secret. `None` if they are the same.
    pub fn of_fields<T: Serialize>(
        kind: &str,
        name: &str,
        before: Option<&T>,
        after: Option<&T>,
    ) -> Result<Option<Self>> {
        let json = |value: Option<&T>| value.map(serde_json::to_value).transpose();
        Ok(Self::new(kind, name, json(before)?, json(after)?, |before, after| {
            let mut diff = Vec::new();
            diff_fields("", before, after, &mut diff);
            diff
        }))
    }

    /// Compares line by line. `None` if they are the same.
    pub fn of_text(
        kind: &str,
        name: &str,
        before: Option<&str>,
        after: Option<&str>,
    ) -> Option<Self> {
        Self::new(kind, name, before, after, |before, after| {
            let mut config = similar::TextDiff::configure();
            let diff =
                config.timeout(std::time::Duration::from_secs(1)).diff_lines(*before, *after);
            let text = diff.unified_diff().missing_newline_hint(false).to_string();
            text.lines().map(str::to_owned).collect()
        })
    }

    fn new<T: PartialEq>(
        kind: &str,
        name: &str,
        before: Option<T>,
        after: Option<T>,
        diff: impl FnOnce(&T, &T) -> Vec<String>,
    ) -> Option<Self> {
        let (action, diff) = match (&before, &after) {
            _ if before == after => return None,
            (Some(before), Some(after)) => ("update", diff(before, after)),
            (None, _) => ("create", Vec::new()),
            (_, None) => ("delete", Vec::new()),
        };
        Some(Self { action: action.into(), kind: kind.into(), name: name.into(), diff })
    }
}

fn diff_fields(path: &str, before: &Value, after: &Value, diff: &mut Vec<String>) {
    if let (Value::Object(old), Value::Object(new)) = (before, after) {
        for name in new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))) {
            let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
            diff_fields(&path, &before[name], &after[name], diff);
        }
    } else if before != after {
        diff.push(format!("{path}: {before} -> {after}"));
    }
}

impl Tx {
    /// Commits, unless it is a dry run or nothing has changed.
    pub async fn finish_apply(self, options: ApplyOptions, applied: Applied) -> Result<Applied> {
        if !options.dry_run && !applied.changes.is_empty() {
            self.commit().await?;
        }
        Ok(applied)
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.action, self.kind, self.name)?;
        self.diff.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
