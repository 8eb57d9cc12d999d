//! Every route that answers anyone but staff. A route that is not listed must refuse a customer's token.

use super::Entry::{self, Nameless, NoData, Open, Scoped, Total};

const FIRST_SAMPLE: &str = "/data/result/0/value/1";

/// A route is GET unless it starts with a method. `$name` stands for one customer's own: see `seed::Placeholders`.
#[rustfmt::skip]
pub const ROUTES: &[Entry] = &[
    Open(400, "/auth/callback"),
    Open(404, "/auth/login"),
    Open(200, "/healthz"),
    Open(200, "/metrics"),
    Open(200, "/readyz"),
    Open(400, "/signin"),
    Open(200, "/api/signin-options"),
    Open(400, "POST /api/session"),
    NoData(200, "/api/session"),
    NoData(204, "DELETE /api/session"),

    Scoped("/api/clusters"),
    Scoped("/api/clusters/$cluster"),
    Nameless("/api/clusters/$cluster/snippets"),
    Scoped("/api/clusters/$cluster/status"),
    Scoped("/api/customers"),
    Scoped("/api/usage"),

    NoData(200, "/api/fault-rules"),
    Scoped("/api/incidents"),
    Scoped("/api/incidents/$incident"),
    Scoped("/api/incidents/$incident/export"),
    Scoped("/api/nodes"),
    Scoped("/api/health-map"),
    Scoped("/api/clusters/$cluster/nodes/$node"),
    Scoped("/api/gpus/$gpu"),
    Scoped("/api/worst"),
    Scoped("/api/versions"),

    Scoped("/api/alert-history"),
    Scoped("/api/alert-history?alert=$alert"),
    Scoped("/api/alerts"),
    Scoped("/api/alerts/$alert"),
    Scoped("/api/rules"),
    Scoped("/api/rules/$customer-rules"),
    Scoped("/api/rules/whole-fleet"),
    Scoped("/prometheus/api/v1/alerts"),
    Scoped("/prometheus/api/v1/rules"),

    Scoped("/api/customers/$customer/report"),
    Scoped("/api/customers/$customer/report?month=$month&format=csv"),
    Scoped("/api/customers/$customer/report?format=html"),
    Scoped("/api/incidents/$incident/jobs"),
    Scoped("/api/jobs"),
    Scoped("/api/jobs/detail?cluster=$cluster&namespace=$namespace&name=$job"),
    Scoped("/api/jobs/stall?cluster=$cluster&namespace=$namespace&name=$job"),
    Scoped("/api/jobs/stalls"),
    Scoped("/api/maintenance"),

    Scoped("/api/events"),
    Scoped("/api/logs"),
    Scoped("/api/logs?query={cluster=`$cluster`}"),

    Scoped("/prometheus/api/v1/label/__name__/values"),
    Scoped("/prometheus/api/v1/label/customer/values"),
    Scoped("/prometheus/api/v1/label/$customer_label/values"),
    Scoped("/prometheus/api/v1/labels"),
    Scoped("/prometheus/api/v1/labels?match[]={customer=`$customer`}"),
    Scoped("/prometheus/api/v1/metadata"),
    Scoped("/prometheus/api/v1/metadata?metric=common"),
    Scoped("/prometheus/api/v1/query?query=last_over_time(common[1h])"),
    Scoped("/prometheus/api/v1/query?query=last_over_time(common_histogram[1h])"),
    Scoped("/prometheus/api/v1/query?query=common{cluster=`$cluster`}[1h]"),
    Scoped("/prometheus/api/v1/query_exemplars?query=common"),
    Scoped("/prometheus/api/v1/query_range?query=common&start=$start&end=$end&step=60"),
    Scoped("/prometheus/api/v1/series?match[]={__name__=~`.*common.*`}"),
    Total("/prometheus/api/v1/query?query=sum(last_over_time(common[1h]))", FIRST_SAMPLE),
    Total("/prometheus/api/v1/query?query=histogram_count(sum(last_over_time(common_histogram[1h])))", FIRST_SAMPLE),
    Total("/prometheus/api/v1/query?query=count(last_over_time(DCGM_FI_DEV_GPU_UTIL[1h]))", FIRST_SAMPLE),
    NoData(200, "/prometheus/api/v1/status/buildinfo"),

    Scoped("/loki/api/v1/detected_field/owner/values?query={app=`common`}"),
    NoData(200, "/loki/api/v1/drilldown-limits"),
    Scoped("/loki/api/v1/detected_fields?query={app=`common`}"),
    Scoped("/loki/api/v1/detected_labels"),
    Nameless("/loki/api/v1/index/stats?query={cluster=`$cluster`}"),
    Scoped("/loki/api/v1/index/volume?query={cluster!=``}"),
    Scoped("/loki/api/v1/index/volume_range?query={cluster!=``}"),
    Scoped("/loki/api/v1/label/cluster/values"),
    Scoped("/loki/api/v1/label/$customer_label/values"),
    Scoped("/loki/api/v1/labels"),
    Scoped("/loki/api/v1/query?query=count_over_time({app=`common`}[1h])"),
    Scoped("/loki/api/v1/query_range?query={app=`common`}"),
    Scoped("/loki/api/v1/query_range?query={customer=`$customer`}"),
    Scoped("/loki/api/v1/query_range?query=rate({app=`common`}|logfmt[5m])"),
    Scoped("/loki/api/v1/series"),
    Scoped("/loki/api/v1/tail?query={app=`common`}"),
    Total("/loki/api/v1/index/stats?query={app=`common`}", "/entries"),
    Total("/loki/api/v1/index/stats?query={app=`common`}", "/streams"),
    Total("/loki/api/v1/query?query=sum(count_over_time({app=`common`}[1h]))", FIRST_SAMPLE),

    NoData(200, "/tempo/api/echo"),
    NoData(400, "/tempo/api/metrics/query_range"),
    Scoped("/tempo/api/search"),
    Scoped("/tempo/api/search?q={name=`common`}%26%26{resource.customer=`$customer`}"),
    Scoped("/tempo/api/search/tag/service.name/values"),
    Scoped("/tempo/api/search/tags"),
    Scoped("/tempo/api/traces/$trace"),
    Scoped("/tempo/api/v2/search/tag/resource.cluster/values"),
    Scoped("/tempo/api/v2/search/tags"),
    Scoped("/tempo/api/v2/traces/$trace"),
    // Both customers have sent spans of this trace.
    Scoped("/tempo/api/traces/c0"),
    Scoped("/tempo/api/v2/traces/c0"),
];

/// The ids that the server makes up: a name, a list whose first item has the id, and an id that nothing has.
#[rustfmt::skip]
pub const IDS: &[(&str, &str, &str)] = &[
    ("$incident", "/api/incidents?cluster=$cluster", "999999"),
    ("$alert", "/api/alerts?cluster=$cluster", "0123456789abcdef"),
];
