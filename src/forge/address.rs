//! A repository's place on the web, from any of the URLs that git takes.

#[derive(Debug, Clone, PartialEq)]
pub struct Address {
    /// The scheme, the host and any port.
    pub site: String,
    /// Such as `owner/name`.
    pub path: String,
}

impl Address {
    /// `None` for a folder. A site that is reached by SSH is taken to serve HTTPS too.
    pub fn parse(url: &str) -> Option<Self> {
        let (scheme, authority, path) = match url.split_once("://") {
            Some((scheme, rest)) => rest.split_once('/').map(|(authority, path)| (scheme, authority, path))?,
            None => {
                url.split_once(':').filter(|(host, _)| !host.contains('/')).map(|(host, path)| ("ssh", host, path))?
            }
        };
        let host = authority.rsplit('@').next()?.to_lowercase();
        let site = match scheme {
            "http" | "https" => format!("{scheme}://{host}"),
            "ssh" | "git" => {
                format!("https://{}", host.split(':').next()?.trim_start_matches("ssh.").trim_start_matches("altssh."))
            }
            _ => return None,
        };
        let path = path.trim_matches('/').trim_end_matches(".git");
        let is_plain = |part: &str| {
            !["", ".", ".."].contains(&part) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        (!host.is_empty() && path.contains('/') && path.split('/').all(is_plain))
            .then(|| Self { site, path: path.to_owned() })
    }

    /// With its port, if it has one.
    pub fn host(&self) -> &str {
        self.site.split_once("://").map_or(&self.site, |(_, host)| host)
    }

    /// The folder that the forge is served from, such as `/git`, and `owner/name`.
    pub(super) fn split(&self) -> (String, &str) {
        match self.path.rmatch_indices('/').nth(1) {
            Some((at, _)) => (format!("/{}", &self.path[..at]), &self.path[at + 1..]),
            None => (String::new(), &self.path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_url_gives_the_same_place() {
        let place = |url| Address::parse(url).map(|it| format!("{} {}", it.site, it.path));
        for url in
            ["git@Example.com:a/b.git", "ssh://git@ssh.example.com:443/a/b", "https://x:secret@example.com/a/b.git/"]
        {
            assert_eq!(place(url).unwrap(), "https://example.com a/b", "{url}");
        }
        assert_eq!(Address::parse("http://h:3000/git/a/b").unwrap().split(), ("/git".into(), "a/b"));
        for url in
            ["/srv/a/b.git", "../a:b/c", "file:///a/b", "https://example.com/a/../b", "https://example.com/a/b?x"]
        {
            assert_eq!(place(url), None, "{url}");
        }
    }
}
