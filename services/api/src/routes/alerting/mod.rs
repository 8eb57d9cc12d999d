//! Receivers, routes, silences, rules, alerts and deliveries.

mod alerts;
mod deliveries;
mod mutes;
mod pagerduty;
mod prometheus;
mod receivers;
pub(crate) mod routing;
pub(crate) mod rule_files;

use super::Routes;

pub(super) fn routes() -> Routes {
    [
        alerts::routes(),
        deliveries::routes(),
        mutes::routes(),
        pagerduty::routes(),
        receivers::routes(),
        routing::routes(),
        prometheus::routes(),
        rule_files::routes(),
    ]
    .into_iter()
    .fold(Routes::new(), Routes::merge)
}
