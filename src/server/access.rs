//! Who may use which route.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::reply::Refusal;

#[derive(Default)]
pub struct Tokens {
    /// Allows everything.
    pub full: Option<String>,
    /// Allows scraping, the pages, and reading the API.
    pub read_only: Option<String>,
    /// `/metrics` needs no token, even though there is one.
    pub public_metrics: bool,
}

/// What a request asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    /// The health routes, which tell nothing.
    Nothing,
    Scraping,
    Reading,
    Writing,
}

/// Lets a request through, or refuses it.
pub fn check(headers: &HeaderMap, need: Need, on_loopback: bool, tokens: &Tokens) -> Result<(), Refusal> {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let forbid = |reason: &str| Err(Refusal::new(StatusCode::FORBIDDEN, reason));
    let challenge = |reason: &str| Err(Refusal::new(StatusCode::UNAUTHORIZED, reason));
    // Browsers attach saved passwords to other sites' requests too, so this holds with a token as well.
    if header(ORIGIN).is_some_and(|origin| origin.split_once("://").is_none_or(|(_, site)| Some(site) != header(HOST)))
    {
        return forbid("requests from another site's pages are refused (Origin does not match Host)");
    }
    // Another site can point its own name at 127.0.0.1, and its requests then carry that name.
    let is_rebound = on_loopback && !header(HOST).is_none_or(is_loopback_name);
    let has_tokens = tokens.full.is_some() || tokens.read_only.is_some();
    let is_open = need == Need::Nothing || need == Need::Scraping && (tokens.public_metrics || !has_tokens);
    let given = header(AUTHORIZATION).and_then(presented);
    let was_given = |token: &Option<String>| {
        token.as_ref().zip(given.as_ref()).is_some_and(|(token, given)| given.ct_eq(token.as_bytes()).into())
    };
    match need {
        _ if is_open && !is_rebound || was_given(&tokens.full) => Ok(()),
        Need::Writing if was_given(&tokens.read_only) => forbid("this token only allows reading"),
        _ if was_given(&tokens.read_only) => Ok(()),
        Need::Scraping if has_tokens => challenge(
            "missing or wrong token; give it to the scraper as a Bearer token, or start the server with --public-metrics",
        ),
        _ if has_tokens => challenge("missing or wrong token; send it as a Bearer token or a Basic password"),
        _ if is_rebound => forbid("Host must be localhost or a loopback address, unless the server has a token"),
        _ if on_loopback => Ok(()),
        _ => challenge("this route needs a token, and the server has none; set SLOTSCOPE_TOKEN or --token-file"),
    }
}

fn is_loopback_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

fn presented(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, credentials) = authorization.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.trim().into()),
        "basic" => {
            Some(BASE64_STANDARD.decode(credentials.trim()).ok()?.splitn(2, |&byte| byte == b':').nth(1)?.into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEEDS: [Need; 4] = [Need::Nothing, Need::Scraping, Need::Reading, Need::Writing];

    fn statuses(headers: &[(&'static str, &str)], on_loopback: bool, tokens: &Tokens) -> [u16; 4] {
        let headers = headers.iter().map(|&(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        NEEDS.map(|need| check(&headers, need, on_loopback, tokens).map_or_else(|no| no.status.as_u16(), |()| 200))
    }

    #[test]
    fn loopback_serves_its_own_names_only() {
        let none = Tokens::default();
        for (host, expected) in
            [("localhost:9", 200), ("127.0.0.1", 200), ("[::1]:9", 200), ("localhost.example.com", 403)]
        {
            assert_eq!(statuses(&[("host", host)], true, &none), [expected; 4], "{host}");
        }
        for (origin, expected) in [("http://localhost:9", 200), ("http://localhost:8", 403), ("null", 403)] {
            assert_eq!(
                statuses(&[("host", "localhost:9"), ("origin", origin)], true, &none),
                [expected; 4],
                "{origin}"
            );
        }
    }

    #[test]
    fn elsewhere_with_no_token_only_metrics_and_health_are_open() {
        assert_eq!(statuses(&[("host", "ci.example.com")], false, &Tokens::default()), [200, 200, 401, 401]);
    }

    #[test]
    fn a_token_guards_the_metrics_too_unless_they_are_made_public() {
        let tokens = Tokens { full: Some("s3".into()), read_only: Some("look".into()), public_metrics: false };
        for (credentials, expected) in [
            ("Bearer s3", [200; 4]),
            ("basic dTpzMw==", [200; 4]),
            ("Bearer look", [200, 200, 200, 403]),
            ("Bearer s", [200, 401, 401, 401]),
            ("Basic czM=", [200, 401, 401, 401]),
        ] {
            for on_loopback in [true, false] {
                assert_eq!(
                    statuses(&[("authorization", credentials)], on_loopback, &tokens),
                    expected,
                    "{credentials}"
                );
            }
        }
        assert_eq!(statuses(&[], false, &Tokens { public_metrics: true, ..tokens }), [200, 200, 401, 401]);
    }
}
