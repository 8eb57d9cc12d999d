//! The field list for dcgm-exporter: its default fields and those that triage and the panels read.

/// Valid for every version as it is. A custom list replaces the default one.
pub const COMMON: &str = include_str!("../catalog/dcgm-counters.csv");

/// The first three numbers of an image's tag, such as `4.5.1-4.8.0-distroless`.
fn numbers(tag: &str) -> Option<Vec<u32>> {
    let parts = tag.trim().trim_start_matches(['v', 'V']).split('-').next()?.split('.');
    parts.map(|part| part.parse().ok()).collect::<Option<Vec<_>>>().filter(|all| all.len() == 3)
}

/// With the fields that only some versions have. `None` if `tag` is no version.
pub fn for_version(tag: &str) -> Option<String> {
    let version = numbers(tag)?;
    let enabled = |line: &'static str| {
        let (condition, field) = line.strip_prefix("# ")?.split_once(": ")?;
        let (word, bound) = condition.split_once(' ')?;
        ((word == "From") == (version >= numbers(bound)?)).then_some(field)
    };
    let lines = COMMON
        .lines()
        .filter_map(|line| if line.starts_with('#') { enabled(line) } else { Some(line) });
    Some(lines.map(|line| format!("{line}\n")).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{Map, Value};

    use super::*;

    fn fields(list: &str) -> Vec<&str> {
        list.lines()
            .filter(|line| line.starts_with("DCGM_"))
            .filter_map(|line| Some(line.split_once(',')?.0.trim()))
            .collect()
    }

    #[test]
    fn every_default_field_is_kept() {
        let Some(path) = fixtures::shared("data/exposition/dcgm-default-counters.csv") else {
            return;
        };
        for field in fields(&std::fs::read_to_string(path).unwrap()) {
            assert!(fields(COMMON).contains(&field), "{field}");
        }
    }

    #[test]
    fn each_release_knows_every_field_that_it_is_offered() {
        let Some(path) = fixtures::shared("data/install/dcgm-fields-by-exporter.json") else {
            return;
        };
        let releases: Map<_, Value> =
            serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        for (tag, release) in releases {
            let own = for_version(&tag).unwrap();
            assert_eq!(fields(&own).iter().filter(|field| field.ends_with("_REASONS")).count(), 1);
            for field in [fields(COMMON), fields(&own)].concat() {
                let is_known = release["fields"].as_array().unwrap().contains(&field.into());
                assert!(is_known || field.starts_with("DCGM_EXP_"), "{tag} lacks {field}");
            }
        }
        assert!(for_version("v4.5.1-4.8.0-distroless").unwrap().contains("RECOVERY_ACTION"));
        assert_eq!(for_version("latest"), None);
    }
}
