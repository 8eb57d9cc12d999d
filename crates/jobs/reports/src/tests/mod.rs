mod days;
mod fleet;
mod random;
mod stories;

use model::Customer;

use super::*;

const NOW_MS: i64 = 1_780_000_000_000;

fn customer() -> Customer {
    Customer::new("acme".parse().unwrap())
}

fn no_records(cluster: &str) -> ClusterRecords {
    ClusterRecords {
        cluster: cluster.parse().unwrap(),
        simulated: false,
        days: Default::default(),
        incidents: Vec::new(),
        outages: Vec::new(),
        maintenance: Vec::new(),
        stalls: Vec::new(),
    }
}

fn period(month: &str, from: &str, to: &str) -> Result<Period, String> {
    Period::new(month.parse().ok(), from.parse().ok(), to.parse().ok(), NOW_MS)
}

#[test]
fn a_tenants_text_stays_text_in_the_page_and_the_spreadsheet() {
    let job = workloads::JobName {
        namespace: "=cmd|'/c x'!A1,\"".into(),
        name: "<script>&".into(),
        kind: "Job".into(),
    };
    let cluster = ClusterRecords {
        stalls: vec![workloads::Stall::unknown(job.clone(), NOW_MS, "")],
        ..no_records("007")
    };
    let report = Report::new(
        &customer(),
        period("", "", "").unwrap(),
        &[cluster],
        &Default::default(),
        NOW_MS,
    );
    assert!(report.to_html().contains("/&#60;script&#62;&#38;</td>"));
    let text = report.to_csv().unwrap();
    let last = csv::Reader::from_reader(&*text).records().last().unwrap().unwrap();
    assert_eq!((&last[0], &last[1], &last[4]), ("acme", "'007", &*format!("'{job}")));
}

#[test]
fn a_period_is_a_month_or_a_range_of_days_in_utc() {
    let february = period("2024-02", "", "").unwrap();
    assert_eq!((february.days().len(), period("", "2024-02-01", "2024-02-29")), (29, Ok(february)));
    for bad in ["", "2024", "2024-13", "2024-02-03", "1969-12", "february"] {
        assert!(bad.parse::<Month>().is_err(), "{bad}");
    }
    for (month, from, to) in [
        ("2024-02", "2024-02-01", ""),
        ("", "", "2024-02-01"),
        ("", "2024-02-02", "2024-02-01"),
        ("", "2020-01-01", ""),
    ] {
        assert!(period(month, from, to).is_err(), "{month} {from} {to}");
    }
    let empty = Report::new(&customer(), february, &[no_records("a")], &Default::default(), NOW_MS);
    assert_eq!((empty.until.0, empty.total.availability), (february.times_ms().end, None));
}
