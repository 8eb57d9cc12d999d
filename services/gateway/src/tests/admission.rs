use super::*;
use crate::admission::UnlistedSenders;

/// Where each claim's sample goes, as `cluster` or `cluster/exported_customer`.
fn filed(sender: Sender, claims: &[&str]) -> Result<(String, Vec<(RefusalReason, u64)>), Denial> {
    let outcome = Rig::of(sender)
        .write(claims.iter().map(|claim| one(&format!("up customer={claim}"))).collect())?;
    for message in outcome.telemetry() {
        let cluster = fleet().by_key(ClusterKey(message.cluster_key)).unwrap().clone();
        for series in message.metrics.unwrap().series {
            let labels = Labels::from_encoded(&series.labels);
            assert_eq!(labels.get("cluster"), Some(cluster.id().as_str()));
            assert_eq!(labels.get("customer"), Some(cluster.customer.id.as_str()));
        }
    }
    let places = outcome.samples().into_iter().map(|(labels, _)| {
        ["cluster", "exported_customer"]
            .iter()
            .filter_map(|name| labels.get(name))
            .collect::<Vec<_>>()
            .join("/")
    });
    Ok((places.collect::<Vec<_>>().join(" "), outcome.refused()))
}

#[test]
fn each_record_goes_to_the_cluster_that_it_claims_and_its_address_backs() {
    let cases: [(&str, &[&str], &str); 9] = [
        ("10.0.0.1", &["acme-1"], "acme-1"),
        ("10.0.0.1", &[""], "acme-1"),
        ("::ffff:10.0.0.1", &["CHANGEME"], "acme-1/CHANGEME"),
        ("2001:db8::7", &["globex"], "globex"),
        // Pitfall: the first series must not decide for all.
        ("10.0.0.1", &["shop", "globex", "acme-1", ""], "acme-1/shop acme-1/globex acme-1 acme-1"),
        ("10.0.0.1", &["acme-old", "acme-1"], "acme-1/acme-old acme-1"),
        ("10.0.0.2", &["acme-2", "acme-1", "acme-2"], "acme-2 acme-2 acme-1"),
        ("10.0.0.2", &["shop", "acme-2"], "acme-2/shop acme-2"),
        ("10.0.0.2", &[], ""),
    ];
    for (address, claims, expected) in cases {
        assert_eq!(
            filed(sender(address), claims).unwrap(),
            (expected.into(), vec![]),
            "{address} {claims:?}"
        );
    }
}

#[test]
fn a_request_with_no_backed_claim_is_refused_whole() {
    let cases: [(&str, &[&str], RefusalReason); 9] = [
        ("10.0.0.1", &["globex"], RefusalReason::FalseClaim),
        ("10.0.0.1", &["", "shop"], RefusalReason::FalseClaim),
        ("10.0.0.3", &["CHANGEME"], RefusalReason::FalseClaim),
        ("10.0.0.1", &["acme-old"], RefusalReason::Retired),
        ("10.0.0.2", &[""], RefusalReason::AmbiguousCluster),
        ("10.0.0.4", &["acme-locked"], RefusalReason::TokenRequired),
        ("10.0.0.4", &["acme-1", "acme-paused"], RefusalReason::Paused),
        ("10.0.0.5", &[""], RefusalReason::Paused),
        ("10.9.9.9", &["acme-1"], RefusalReason::UnlistedAddress),
    ];
    for (address, claims, expected) in cases {
        assert_eq!(reason(filed(sender(address), claims)), expected, "{address} {claims:?}");
    }
}

#[test]
fn a_record_that_cannot_be_placed_costs_only_itself() {
    let outcome = filed(sender("10.0.0.2"), &["acme-1", "shop", "acme-2"]).unwrap();
    assert_eq!(outcome, ("acme-1 acme-2".into(), vec![(RefusalReason::AmbiguousCluster, 1)]));
    let outcome = filed(sender("10.0.0.4"), &["acme-locked", "acme-1"]).unwrap();
    assert_eq!(outcome, ("acme-1".into(), vec![(RefusalReason::TokenRequired, 1)]));
}

#[test]
fn a_token_or_a_header_names_the_cluster_for_every_record_but_only_from_its_addresses() {
    let named = sender("10.0.0.2").named("acme-2").unwrap();
    assert_eq!(filed(named, &["acme-1", ""]).unwrap().0, "acme-2/acme-1 acme-2");
    assert_eq!(reason(sender("10.0.0.2").named("globex")), RefusalReason::FalseClaim);
    assert_eq!(reason(sender("10.0.0.4").named("acme-locked")), RefusalReason::TokenRequired);

    let with_token = |address, id| sender(address).with_token(fleet().cluster(id).unwrap());
    assert_eq!(
        filed(with_token("10.0.0.4", "acme-locked").unwrap(), &["acme-1"]).unwrap().0,
        "acme-locked/acme-1"
    );
    assert_eq!(reason(with_token("10.0.0.1", "globex")), RefusalReason::AddressChanged);
    assert_eq!(reason(with_token("10.0.0.1", "acme-old")), RefusalReason::Retired);
}

#[test]
fn a_senders_own_stamps_are_exported_without_overwriting_anything() {
    let outcome = Rig::new()
        .write(vec![one("a cluster=prod exported_cluster=x"), one("b cluster=acme-1")])
        .unwrap();
    assert_eq!(outcome.lines(), ["a exported_cluster=x exported_exported_cluster=prod 1", "b 1"]);
}

#[test]
fn an_unlisted_address_that_claims_a_registered_cluster_is_told_to_keep_its_data() {
    let unlisted = UnlistedSenders::default();
    let deny = |address, claims: &[&str]| {
        let claims: Vec<_> = claims.iter().map(ToString::to_string).collect();
        let denial = unlisted.deny(&sender(address), &claims, 0);
        (denial.refusal.reason, denial.clusters)
    };
    let changed = (RefusalReason::AddressChanged, vec![ClusterKey(1)]);
    assert_eq!(deny("10.9.9.9", &["shop", "acme-1"]), changed);
    assert_eq!(deny("10.9.9.9", &[]), changed, "the claim is remembered");
    assert_eq!(deny("10.8.8.8", &[]), (RefusalReason::UnlistedAddress, vec![]));
    assert_eq!(deny("10.8.8.8", &["nobody"]), (RefusalReason::UnlistedAddress, vec![]));
    assert_eq!(deny("10.8.8.8", &["acme-old"]).0, RefusalReason::UnlistedAddress);
    assert_eq!(deny("10.0.0.5", &["shop"]).0, RefusalReason::Paused);

    // Many nodes change their address at once, and not all of their bodies can be looked into.
    let address = |number: u8| format!("10.7.7.{number}");
    let unread = (0..=255).find(|number| !unlisted.may_peek(address(*number).parse().unwrap(), 0));
    let denial = unlisted.deny(&sender(&address(unread.unwrap())), &[], 0);
    assert_eq!(denial.refusal.reason, RefusalReason::AddressChanged);
}

#[test]
fn peeks_are_rare_for_one_address_and_for_all() {
    let unlisted = UnlistedSenders::default();
    let peeks = |addresses: u32, now_ms| {
        let address = |number: u32| std::net::Ipv4Addr::from(number % addresses).into();
        (0..5000).filter(|number| unlisted.may_peek(address(*number), now_ms)).count()
    };
    assert_eq!(
        [peeks(1, 0), peeks(1, 9_999), peeks(1, 10_000), peeks(5000, 100_000)],
        [8, 0, 1, 100]
    );
}
