//! Versions as releases are named. They serve only to put runs in order.

use regex::regex;

/// Four numbers, the pre-release stage, and that stage's number or the commits since the release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version([u64; 6]);

impl Version {
    /// Such as `v2`, `1.9.2-rc1`, `go1.22` or git's `v1.9-14-g3f9a2c1`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let form = regex!(
            r"(?x)^(?: v?([0-9]+)$
                | [^0-9]*([0-9]+(?:\.[0-9]+){1,3})
                  (?: [-.]?(alpha|beta|rc|a|b)[-.]?([0-9]*)$ | -([0-9]+)-g )? )"
        );
        let text = text.to_ascii_lowercase();
        let found = form.captures(&text)?;
        let part = |at| found.get(at).map(|it| it.as_str());
        let mut key = [0; 6];
        for (index, number) in key.iter_mut().zip(part(1).or(part(2))?.split('.')) {
            *index = number.parse().ok()?;
        }
        key[4] = part(3).map_or(u64::MAX, |stage| stage.as_bytes()[0].into());
        key[5] = part(4).or(part(5)).map_or(0, |it| it.parse().unwrap_or(0));
        Some(Self(key))
    }
}
