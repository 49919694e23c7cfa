//! Emulates volume mounts, which would need root, by replacing mount paths in a command's text.

use benchfold_agent::Mount;

/// A container's mount paths, each with the folder that stands in for it.
#[derive(Debug, Default)]
pub(crate) struct Mounts(Vec<(String, String)>);

impl Mounts {
    pub(crate) fn add(&mut self, mount_path: &str, folder: String) {
        let mount_path = format!("/{}", mount_path.trim_matches('/'));
        self.0.push((mount_path, folder));
    }

    pub(crate) fn to_list(&self) -> Vec<Mount> {
        let mount = |(path, folder): &(String, String)| Mount {
            path: path.into(),
            folder: folder.into(),
        };
        self.0.iter().map(mount).collect()
    }

    /// Replaces each mount path that is the start of a path. Of nested mounts, the inner wins.
    pub(crate) fn rewrite(&self, text: &str) -> String {
        let mut rewritten = String::with_capacity(text.len());
        let mut done = 0;
        for (at, _) in text.match_indices('/') {
            let matches = self.0.iter().filter(|(path, _)| {
                let after = text[at..].strip_prefix(path.as_str());
                after.is_some_and(|after| !after.starts_with(is_name_char))
            });
            if let Some((path, folder)) = matches.max_by_key(|(path, _)| path.len())
                && at >= done
                && path_starts_after(&text[..at])
            {
                rewritten.extend([&text[done..at], folder]);
                done = at + path.len();
            }
        }
        rewritten + &text[done..]
    }
}

fn is_name_char(character: char) -> bool {
    character.is_alphanumeric() || "._-".contains(character)
}

fn path_starts_after(before: &str) -> bool {
    let stem = before.trim_end_matches(is_name_char);
    let word = &before[stem.len()..];
    if let Some(unquoted) = before.strip_suffix(['"', '\'']) {
        // The quote opens the path, unless it closes an expansion: `"$HOME"/data`.
        let stem = unquoted.trim_end_matches(is_name_char);
        return !unquoted.ends_with([')', '}']) && !stem.ends_with('$');
    }
    let continues_path = stem.ends_with(['/', '~', '*', '$', ')', '}', ']']);
    match word.as_bytes() {
        [] => !continues_path || stem.ends_with("://"),
        // `${DIR:-/data}`
        [b'-'] => stem.ends_with(':'),
        // `-o/data`
        [b'-', letter] => letter.is_ascii_alphabetic() && !continues_path,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewrite(text: &str) -> String {
        let mut mounts = Mounts::default();
        mounts.add("/data/", "/data/A".to_owned());
        mounts.add("/data/inner", "/B".to_owned());
        mounts.rewrite(text)
    }

    #[test]
    fn a_mount_path_is_replaced_where_a_path_starts() {
        for text in [
            "@",
            "@/file",
            "--directory=@",
            "-o@/file",
            "cat @/a>@/b;cd @&&ls",
            "/bin:@:/usr/bin",
            "cp \"@/a\" '@'",
            "open(f'@/{name}')",
            "unix://@/socket",
            "${DIR:-@}",
            "@/data",
            "@/innermost",
        ] {
            let expected = text.replace('@', "/data/A");
            assert_eq!(rewrite(&text.replace('@', "/data")), expected);
        }
        assert_eq!(rewrite("/data/inner/file"), "/B/file");
    }

    #[test]
    fn other_text_stays() {
        for text in [
            "/database /data.txt /data-2 /dataé",
            "/var/data ./data ../data ~/data */data my-x/data",
            "$HOME/data ${HOME}/data $(pwd)/data \"$HOME\"/data \"$(pwd)\"/data",
            "http://data/ http://host:80/data http://[::1]/data",
        ] {
            assert_eq!(rewrite(text), text);
        }
    }
}
