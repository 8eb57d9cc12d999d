use super::*;

async fn revisions_and_audits(api: &ApiClient) -> (Vec<Value>, usize) {
    let files = api.items("/api/rules").await;
    let files = files.iter().map(|file| json!([file["name"], file["revision"]]));
    (files.collect(), api.items("/api/audit").await.len())
}

pub async fn files_are_applied_together_and_pruned(server: &Server) {
    let api = &server.api;
    until("the default pack", async || !api.items("/api/rules").await.is_empty()).await;
    let elsewhere = ECC.replace("TOTAL >", "TOTAL{cluster=\"prod-1\"} >");
    let both = [("one", ECC), ("two", &elsewhere)];
    let before = revisions_and_audits(api).await;
    let dry = apply(api, "dry_run=true", &both, json!({})).await.json();
    assert_refused(apply(api, "", &[both[0], ("two", "groups: 1")], json!({})).await, 400, "two: ");
    assert_refused(apply(api, "", &[both[0], ("t/wo", ECC)], json!({})).await, 400, "cannot name");
    assert_refused(apply(api, "", &[both[0], both[0]], json!({})).await, 400, "two files");
    assert_eq!(revisions_and_audits(api).await, before);

    assert_eq!(apply(api, "", &both, json!({})).await.json(), dry);
    assert_eq!(
        dry["changes"][1],
        json!({"action": "create", "kind": "rule file", "name": "two", "diff": []})
    );
    let flag = &rules_of(server, "two").await[0]["troubles"][0]["error"];
    assert!(flag.as_str().unwrap().contains(r#"write exported_cluster="prod-1""#), "{flag}");
    assert_eq!(dry["warnings"], json!([format!("two: GpuEccError: {}", flag.as_str().unwrap())]));

    apply(api, "", &[("for-acme", ECC)], json!({"customer": "acme"})).await.json();
    let before = revisions_and_audits(api).await;
    put_rules(api, "one", ECC).await.json();
    let again = apply(api, "", &both[..1], json!({})).await.json();
    assert_eq!(again, json!({"changes": [], "unlisted": ["rule file two"], "warnings": []}));
    assert_eq!(revisions_and_audits(api).await, before);

    let longer = ECC.replace("5m", "9m");
    let changes = &apply(api, "prune=true", &[("one", &longer)], json!({})).await.json()["changes"];
    assert!(
        changes[0]["diff"].as_array().unwrap().contains(&json!("+        for: 9m")),
        "{changes}"
    );
    assert_eq!([&changes[1]["action"], &changes[1]["name"]], ["delete", "two"]);
    let names = revisions_and_audits(api).await.0;
    assert_eq!(
        Vec::from_iter(names.iter().map(|file| &file[0])),
        ["for-acme", "gpu-defaults", "one"]
    );
}

pub async fn a_stale_change_is_refused(server: &Server) {
    let call = async |method, (name, value): (&str, &str), text: &str| {
        let request = server.api.request(method, "/api/rules/one").header(name, value);
        let response = request.body(text.to_owned()).send().await.unwrap();
        let tag = response.headers().get("etag").map(|tag| tag.to_str().unwrap().to_owned());
        (response.status().as_u16(), tag.unwrap_or_default())
    };
    let (_, read) = call(Method::GET, ("accept", "*/*"), "").await;
    let (status, saved) = call(Method::PUT, ("if-match", &read), ECC).await;
    assert!(status == 200 && saved != read);
    assert_eq!(call(Method::PUT, ("if-match", &read), "groups: []").await.0, 412);
    assert_eq!(call(Method::PUT, ("if-none-match", "*"), "groups: []").await.0, 412);
    assert_eq!(call(Method::DELETE, ("if-match", &read), "").await.0, 412);
    assert_eq!(server.api.get("/api/rules/one").await["text"], ECC);
    assert_eq!(call(Method::DELETE, ("if-match", &saved), "").await.0, 204);
    assert_eq!(call(Method::PUT, ("if-match", &saved), ECC).await.0, 412);
}
