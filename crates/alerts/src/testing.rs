//! Changes by a member of staff, for tests.

use alert_routing::{AllowedAddresses, Config, Receiver};
use db::{Db, Precondition, Result};
use model::Scope;

use crate::receivers::{self, Author, SavedReceiver};

static NOWHERE: AllowedAddresses = AllowedAddresses(Vec::new());
static ADA: Author = Author { name: "ada", scope: &Scope::Fleet, allowed: &NOWHERE };

pub async fn add_receiver(db: &Db, new: Receiver) -> Result<SavedReceiver> {
    Ok(receivers::create(db, &ADA, new).await?.0)
}

pub async fn replace_receiver(db: &Db, new: Receiver) -> Result<SavedReceiver> {
    let name = new.name.clone();
    let replace = |old: &mut Receiver| {
        *old = new;
        Ok(())
    };
    Ok(receivers::update(db, &ADA, &name, &Precondition::None, replace).await?.0)
}

pub async fn apply_config(db: &Db, text: &str) -> Result<db::apply::Applied> {
    let base = crate::config::routing(db).await?;
    let config = Config::parse(text, &base, &|_| true).map_err(db::Error::Invalid)?;
    crate::config::apply(
        db,
        "ada",
        (config, &base),
        &Default::default(),
        &Precondition::None,
        Default::default(),
    )
    .await
}
