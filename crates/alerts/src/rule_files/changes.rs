//! Creates, replaces and deletes rule files. Each change first takes the revision counter, which is their lock.

use std::collections::BTreeSet;

use db::apply::{Applied, ApplyOptions, Change};
use db::{Db, Error, Precondition, Result, Tx, parse_all, plain_text};
use model::time::{Time, now_ms};
use model::{Caller, CustomerId};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{Ownership, REVISION, RuleFileInfo, no_file};
use crate::self_service::{check_limit, qualify};

/// Owns the rules that ship with the program, until somebody replaces them.
const BUILT_IN: &str = "fleetwatch";
const KIND: &str = "rule file";
const MAX_OWNER_BYTES: usize = 256;
/// Of all the files that one customer manages.
pub const MAX_SELF_SERVICE_FILES: usize = 20;
const MAX_SELF_SERVICE_RULES: usize = 250;
const MAX_SELF_SERVICE_BYTES: usize = 1 << 20;

/// A file that the caller has found valid.
pub struct CheckedFile<O> {
    pub name: String,
    pub text: String,
    pub outline: O,
}

/// Stores all of the files or none.
pub async fn apply<O: Serialize>(
    db: &Db,
    caller: &Caller,
    files: &[CheckedFile<O>],
    ownership: Ownership,
    options: ApplyOptions,
) -> Result<Applied> {
    let mut edit = Edit::begin(db, caller, ownership).await?;
    let (mut applied, mut names) = (Applied::default(), BTreeSet::new());
    for file in files {
        let (info, change) = edit.put(file, &Precondition::None).await?;
        if !names.insert(info.name.clone()) {
            return Err(Error::Invalid(format!("two files are named {}", info.name)));
        }
        applied.changes.extend(change);
    }
    for name in edit.managed().await?.into_iter().filter(|name| !names.contains(name)) {
        if options.prune {
            edit.delete(&name).await?;
            applied.changes.extend(Change::of_text(KIND, &name, Some(""), None));
        } else {
            applied.unlisted.push(format!("{KIND} {name}"));
        }
    }
    edit.check_limits().await?;
    edit.tx.finish_apply(options, applied).await
}

/// Creates or replaces one file. The precondition is on its revision.
pub async fn replace<O: Serialize>(
    db: &Db,
    caller: &Caller,
    file: &CheckedFile<O>,
    ownership: Ownership,
    precondition: &Precondition,
) -> Result<RuleFileInfo> {
    let mut edit = Edit::begin(db, caller, ownership).await?;
    let (info, change) = edit.put(file, precondition).await?;
    if change.is_some() {
        edit.check_limits().await?;
        edit.tx.commit().await?;
    }
    Ok(info)
}

/// The evaluator resolves its alerts. Staff may delete a file that a customer manages.
pub async fn remove(
    db: &Db,
    caller: &Caller,
    name: &str,
    precondition: &Precondition,
) -> Result<()> {
    let mut edit = Edit::begin(db, caller, Ownership::default()).await?;
    let (name, old) = edit.find(name, precondition).await?;
    old.ok_or_else(|| no_file(&name))?;
    edit.delete(&name).await?;
    edit.tx.commit().await
}

/// Installs the file once, and keeps it up to date until somebody replaces or deletes it.
pub async fn install_built_in(
    db: &Db,
    name: &str,
    text: &str,
    outline: &impl Serialize,
) -> Result<()> {
    let mut tx = db.begin().await?;
    let first_time = tx.next_id("built_in_rules").await? == 1;
    let revision = tx.next_id(REVISION).await?;
    let due = match load(&mut tx, name).await? {
        None => first_time,
        Some((info, old)) => is_built_in(&info) && old != text,
    };
    if due {
        let info = RuleFileInfo {
            name: name.to_owned(),
            customer: None,
            owner: BUILT_IN.to_owned(),
            updated_at: Time(now_ms()),
            revision,
            self_service: false,
        };
        save(&mut tx, &info, text, outline).await?;
    }
    tx.commit().await
}

fn is_built_in(info: &RuleFileInfo) -> bool {
    info.owner == BUILT_IN && info.customer.is_none()
}

/// With its text.
type Stored = (RuleFileInfo, String);

struct Edit<'a> {
    tx: Tx,
    caller: &'a Caller,
    ownership: Ownership,
    revision: i64,
}

impl<'a> Edit<'a> {
    async fn begin(db: &Db, caller: &'a Caller, mut ownership: Ownership) -> Result<Self> {
        if ownership.owner.as_ref().is_some_and(|owner| owner.len() > MAX_OWNER_BYTES) {
            return Err(Error::Invalid(format!("an owner has up to {MAX_OWNER_BYTES} bytes")));
        }
        if let Some(own) = caller.scope.customer()
            && let Some(other) = ownership.customer.replace(own.clone()).filter(|id| id != own)
        {
            return Err(Error::NotFound(format!("customer {other}")));
        }
        let mut tx = db.begin().await?;
        let revision = tx.next_id(REVISION).await?;
        if let Some(customer) = &ownership.customer {
            tenants::require_customer(&mut tx, customer).await?;
        }
        Ok(Self { tx, caller, ownership, revision })
    }

    /// The full name and what is stored under it, if the caller may change that.
    async fn find(
        &mut self,
        name: &str,
        precondition: &Precondition,
    ) -> Result<(String, Option<Stored>)> {
        let full = qualify(&self.caller.scope, name);
        let old = load(&mut self.tx, &full).await?;
        if let Some(customer) = self.caller.scope.customer() {
            // Otherwise an edit of the file that staff made for them would quietly make a second one.
            let is_staffs = match &old {
                Some((info, _)) => !info.self_service,
                None => (load(&mut self.tx, name).await?)
                    .is_some_and(|(info, _)| info.customer.as_ref() == Some(customer)),
            };
            if is_staffs {
                return Err(Error::Forbidden(format!(
                    "rule file {name} is managed by staff: ask them, or choose another name"
                )));
            }
        }
        precondition
            .check(&format!("{KIND} {full}"), old.as_ref().map(|(info, _)| &info.revision))?;
        Ok((full, old))
    }

    async fn put<O: Serialize>(
        &mut self,
        file: &CheckedFile<O>,
        precondition: &Precondition,
    ) -> Result<(RuleFileInfo, Option<Change>)> {
        let check_name = |name| alert_routing::check_name(KIND, name).map_err(Error::Invalid);
        check_name(&file.name)?;
        let (name, old) = self.find(&file.name, precondition).await?;
        check_name(&name)?;
        let Ownership { customer, owner } = self.ownership.clone();
        let (old, old_text) = old.unzip();
        let mut change = Change::of_text(KIND, &name, old_text.as_deref(), Some(&file.text));
        if let Some(old) = &old {
            self.check_may_replace(old)?;
            if let Some(owner) = owner.as_ref().filter(|owner| **owner != old.owner) {
                let update = || Change {
                    action: "update".into(),
                    kind: KIND.into(),
                    name: name.clone(),
                    diff: Vec::new(),
                };
                let line = format!("owner: {:?} -> {owner:?}", old.owner);
                change.get_or_insert_with(update).diff.insert(0, line);
            }
            if change.is_none() {
                return Ok((old.clone(), None));
            }
        }
        let old = old.filter(|old| !is_built_in(old));
        let (old_customer, old_owner) = old.map(|old| (old.customer, old.owner)).unzip();
        let info = RuleFileInfo {
            name: name.clone(),
            customer: customer.or(old_customer.flatten()),
            owner: owner.or(old_owner).unwrap_or_else(|| self.caller.name.clone()),
            updated_at: Time(now_ms()),
            revision: self.revision,
            self_service: !self.caller.scope.is_staff(),
        };
        save(&mut self.tx, &info, &file.text, &file.outline).await?;
        let detail = serde_json::json!({"file": info, "text": file.text});
        self.tx.audit(&self.caller.name, "rules.put", &name, &detail).await?;
        Ok((info, change))
    }

    fn check_may_replace(&self, old: &RuleFileInfo) -> Result<()> {
        let whose = old.customer.as_ref().map_or("the whole fleet", CustomerId::as_str);
        let cause = if old.self_service && self.caller.scope.is_staff() {
            "is managed by customer"
        } else if self.ownership.customer.is_some() && self.ownership.customer != old.customer {
            "belongs to"
        } else {
            return Ok(());
        };
        Err(Error::Conflict(format!(
            "rule file {} {cause} {whose}: choose another name, or delete it first",
            old.name
        )))
    }

    async fn delete(&mut self, name: &str) -> Result<()> {
        sqlx::query("DELETE FROM rule_files WHERE name = $1")
            .bind(name)
            .execute(&mut *self.tx)
            .await?;
        self.tx.audit(&self.caller.name, "rules.delete", name, &()).await
    }

    /// The files that an apply by this caller, with this ownership, is to list.
    async fn managed(&mut self) -> Result<Vec<String>> {
        let query =
            sqlx::query_scalar("SELECT document FROM rule_files WHERE customer = $1 ORDER BY name")
                .bind(self.ownership.customer.as_ref().map_or("", CustomerId::as_str));
        let files: Vec<RuleFileInfo> = parse_all(query.fetch_all(&mut *self.tx).await?)?;
        let is_managed = |info: &RuleFileInfo| {
            info.self_service != self.caller.scope.is_staff() && !is_built_in(info)
        };
        Ok(files.into_iter().filter(is_managed).map(|info| info.name).collect())
    }

    async fn check_limits(&mut self) -> Result<()> {
        /// All that this crate knows of an outline.
        #[derive(Deserialize)]
        struct Outline {
            groups: Vec<Group>,
        }
        #[derive(Deserialize)]
        struct Group {
            rules: Vec<IgnoredAny>,
        }

        let Some(customer) = self.caller.scope.customer() else { return Ok(()) };
        let names = self.managed().await?;
        check_limit(customer, "rule files", names.len(), MAX_SELF_SERVICE_FILES)?;
        let (mut rules, mut bytes) = (0, 0);
        for name in names {
            let query = sqlx::query_as("SELECT outline, source FROM rule_files WHERE name = $1");
            let (outline, text): (String, Vec<u8>) =
                query.bind(name).fetch_one(&mut *self.tx).await?;
            let groups = serde_json::from_str::<Outline>(&outline)?.groups;
            // An empty group still has its rounds.
            rules += groups.iter().map(|group| group.rules.len().max(1)).sum::<usize>();
            bytes += text.len();
        }
        check_limit(customer, "rules", rules, MAX_SELF_SERVICE_RULES)?;
        check_limit(customer, "bytes of rule files", bytes, MAX_SELF_SERVICE_BYTES)
    }
}

async fn load(tx: &mut Tx, name: &str) -> Result<Option<Stored>> {
    let query = sqlx::query_as("SELECT document, source FROM rule_files WHERE name = $1");
    let row: Option<(String, Vec<u8>)> =
        query.bind(plain_text(name)).fetch_optional(&mut **tx).await?;
    let Some((info, text)) = row else { return Ok(None) };
    Ok(Some((serde_json::from_str(&info)?, String::from_utf8_lossy(&text).into_owned())))
}

async fn save(
    tx: &mut Tx,
    info: &RuleFileInfo,
    text: &str,
    outline: &impl Serialize,
) -> Result<()> {
    let sql = "INSERT INTO rule_files VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO UPDATE SET \
               document = excluded.document, outline = excluded.outline, source = excluded.source";
    sqlx::query(sql)
        .bind(&info.name)
        .bind(info.customer.as_ref().map_or("", CustomerId::as_str))
        .bind(serde_json::to_string(info)?)
        .bind(serde_json::to_string(outline)?)
        .bind(text.as_bytes())
        .execute(&mut **tx)
        .await?;
    Ok(())
}
