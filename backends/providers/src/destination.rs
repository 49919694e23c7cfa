//! The allow-list of hosts that queries and webhooks may be sent to.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::OnceLock;

use ipnet::IpNet;

/// The one metadata service on IPv6 that is commonly met outside the link-local range.
const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

/// Global, so that no code that sends can forget to apply it.
static POLICY: OnceLock<Policy> = OnceLock::new();

/// A host name, `*.DOMAIN`, an address or a network, perhaps with `:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    Named(String),
    /// The domain, with a leading dot.
    Subdomains(String),
    Network(IpNet),
}

/// Allows only these destinations or, if there are none, all that are not link-local.
///
/// # Panics
///
/// If it has been called before, or something has been sent.
pub fn restrict_destinations(allowed: Vec<Destination>) {
    let is_first = POLICY.set(Policy(allowed)).is_ok();
    assert!(is_first, "destinations are restricted once, at the start");
}

pub(crate) fn policy() -> &'static Policy {
    POLICY.get_or_init(Policy::default)
}

#[derive(Default)]
pub(crate) struct Policy(Vec<Destination>);

/// Clouds hand out the node's credentials at such addresses.
fn is_link_local_or_metadata(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local() || ip == EC2_METADATA,
    }
}

fn not_allowed(host: &str, port: u16) -> String {
    format!("{host}, port {port}, is not among the controller's --allow-destination")
}

impl Policy {
    fn hosts_for_port(&self, port: u16) -> impl Iterator<Item = &Hosts> {
        let open = (self.0.iter()).filter(move |it| it.port.is_none_or(|it| it == port));
        open.map(|it| &it.hosts)
    }

    fn allows_name(&self, host: &str, port: u16) -> bool {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        self.0.is_empty()
            || self.hosts_for_port(port).any(|hosts| match hosts {
                Hosts::Named(name) => host == *name,
                Hosts::Subdomains(domain) => host.ends_with(domain),
                Hosts::Network(_) => false,
            })
    }

    /// Refuses, before the DNS lookup, a host that no address could make allowed. The lookup itself
    /// would leak the name.
    pub(crate) fn check_name(&self, host: &str, port: u16) -> Result<(), String> {
        let is_network = |it: &Hosts| matches!(it, Hosts::Network(_));
        match self.hosts_for_port(port).any(is_network) || self.allows_name(host, port) {
            true => Ok(()),
            false => Err(not_allowed(host, port)),
        }
    }

    /// Every address of `host` must pass.
    pub(crate) fn check(&self, host: &str, addresses: &[SocketAddr]) -> Result<(), String> {
        for address in addresses {
            let (ip, port) = (address.ip().to_canonical(), address.port());
            let mut networks = self.hosts_for_port(port).filter_map(|hosts| match hosts {
                Hosts::Network(network) if network.contains(&ip) => Some(network),
                _ => None,
            });
            if is_link_local_or_metadata(ip) {
                // A wide network, such as 0.0.0.0/0, was not written with these in mind.
                let ends = |it: &IpNet| [it.network(), it.broadcast()].into_iter();
                if !networks.any(|it| ends(it).all(is_link_local_or_metadata)) {
                    return Err(format!(
                        "{host} is at {ip}, and nothing is sent to a link-local or metadata address"
                    ));
                }
            } else if networks.next().is_none() && !self.allows_name(host, port) {
                return Err(not_allowed(host, port));
            }
        }
        Ok(())
    }
}

impl FromStr for Destination {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let with_port = || {
            let (hosts, port) = text.rsplit_once(':')?;
            Some((Hosts::parse(hosts)?, Some(port.parse().ok()?)))
        };
        let hint = "expected a host, *.DOMAIN or a network such as 10.0.0.0/8, perhaps with :PORT";
        let without_port = Hosts::parse(text).map(|hosts| (hosts, None));
        let (hosts, port) = without_port.or_else(with_port).ok_or(hint)?;
        Ok(Self { hosts, port })
    }
}

impl Hosts {
    fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        let bare = bare.unwrap_or(text);
        if let Ok(network) = (bare.parse()).or_else(|_| bare.parse::<IpAddr>().map(IpNet::from)) {
            return Some(Self::Network(network));
        }
        let text = text.trim_end_matches('.').to_ascii_lowercase();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
        let is_label = |label: &str| !label.is_empty() && label.chars().all(is_allowed);
        let is_name = |name: &str| name.split('.').all(is_label);
        match text.strip_prefix("*.") {
            Some(domain) => is_name(domain).then(|| Self::Subdomains(text[1..].into())),
            None => is_name(&text).then_some(Self::Named(text)),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Named(name) => f.write_str(name),
            Hosts::Subdomains(domain) => write!(f, "*{domain}"),
            Hosts::Network(IpNet::V6(network)) if self.port.is_some() => write!(f, "[{network}]"),
            Hosts::Network(network) => network.fmt(f),
        }?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is looked up or connected to.
    fn allows(rules: &str, host: &str, ips: &str) -> bool {
        let rules = rules.split_whitespace().map(|rule| {
            let rule: Destination = rule.parse().unwrap();
            assert_eq!(rule.to_string().parse(), Ok(rule.clone()));
            rule
        });
        let policy = Policy(rules.collect());
        let address = |ip: &str| SocketAddr::new(ip.parse().unwrap(), 80);
        let addresses: Vec<_> = ips.split(' ').map(address).collect();
        policy.check_name(host, 80).is_ok() && policy.check(host, &addresses).is_ok()
    }

    #[test]
    fn a_link_local_address_is_refused_unless_it_is_listed_itself() {
        for ip in [
            "169.254.0.1",
            "::ffff:169.254.7.7",
            "fe80::1",
            "fd00:ec2::254",
        ] {
            for rules in ["", "metrics", "0.0.0.0/0 ::/0 fd00::/8"] {
                let both = format!("10.0.0.1 {ip}");
                assert!(!allows(rules, "metrics", &both), "{ip} under {rules:?}");
            }
        }
        assert!(allows("", "metrics", "127.0.0.1 ::1 169.255.0.1 fd00::1"));
        assert!(allows("169.254.7.0/24", "metrics", "169.254.7.7"));
        assert!(!allows("169.254.7.0/24", "metrics", "169.254.8.8"));
    }

    #[test]
    fn a_list_allows_only_what_it_names() {
        for (rules, host, ips, is_allowed) in [
            ("Metrics.example", "metrics.EXAMPLE.", "192.0.2.1", true),
            ("metrics.example", "a.metrics.example", "192.0.2.1", false),
            ("*.example:80", "a.b.example", "192.0.2.1", true),
            ("*.example:443", "a.example", "192.0.2.1", false),
            ("*.example", "other-example", "192.0.2.1", false),
            ("*.example", "a.example.test", "192.0.2.1", false),
            ("10.0.0.0/8:80", "any", "10.1.2.3 ::ffff:10.0.0.1", true),
            ("10.0.0.0/8", "any", "10.1.2.3 192.0.2.1", false),
            ("[fd00::1]:80 192.0.2.1", "any", "fd00::1 192.0.2.1", true),
        ] {
            assert_eq!(allows(rules, host, ips), is_allowed, "{host} under {rules}");
        }
        for text in [
            "",
            "*",
            "a.*.b",
            "https://a",
            "a/b",
            "a:",
            "a:70000",
            "10.0.0.0/33",
        ] {
            assert!(text.parse::<Destination>().is_err(), "{text}");
        }
    }
}
