//! A Profile as a history.

use super::*;

#[test]
fn a_profile_gives_its_history_with_names_and_directions() {
    let runs = read(
        "apiVersion: benchfold.dev/v1alpha1
kind: Profile
status:
  indicators:
  - name: rps
    better: higher
    unit: 1/s
    level: Ideal
    history:
    - {time: '2026-01-01T00:00:00Z', value: 12, run: nightly-1}
    - {time: '2026-01-02T00:00:00Z', value: 1.5}
",
    );
    let series = runs.unwrap().series.remove(0);
    assert_eq!(texts(&series), ["nightly-1", "2026-01-02T00:00:00Z"]);
    assert_eq!(
        (&*series.name, &*series.unit.0, series.better, series.values),
        ("rps", "1/s", Some(Better::Higher), vec![12.0, 1.5])
    );
}

#[test]
fn indicators_of_one_name_are_told_apart_by_their_sources() {
    let indicator = |source, value| serde_json::json!({"name": "p99", "source": source, "history": [{"value": value}]});
    let indicators = [indicator("scenario/a", 1), indicator("scenario/b", 2)];
    let profile = serde_json::json!({"apiVersion": "v1", "kind": "Profile", "status": {"indicators": indicators}});
    assert_eq!(
        shown(read(format!("```json\n{profile:#}\n```\n"))),
        "scenario/a/p99=[1.0] scenario/b/p99=[2.0]"
    );
}
