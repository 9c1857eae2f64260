//! Who may use which route.

use std::net::IpAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use hyper::http::uri::Authority;
use hyper::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;

use super::reply::Refusal;

/// Lets a request through, or refuses it. `is_open` marks the routes that scrapers and probes use.
pub fn check(headers: &HeaderMap, is_open: bool, on_loopback: bool, token: Option<&str>) -> Result<(), Refusal> {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
    let forbid = |reason: &str| Err(Refusal(StatusCode::FORBIDDEN, reason.into()));
    // Browsers attach saved passwords to other sites' requests too, so this holds with a token as well.
    if header(ORIGIN).is_some_and(|origin| origin.split_once("://").is_none_or(|(_, site)| Some(site) != header(HOST)))
    {
        return forbid("requests from another site's pages are refused (Origin does not match Host)");
    }
    // Another site can point its own name at 127.0.0.1, and its requests then carry that name.
    let is_rebound = on_loopback && !header(HOST).is_none_or(is_loopback_name);
    match token {
        _ if is_open && !is_rebound => Ok(()),
        Some(token)
            if header(AUTHORIZATION).and_then(presented).is_some_and(|given| given.ct_eq(token.as_bytes()).into()) =>
        {
            Ok(())
        }
        Some(_) => Err(Refusal(
            StatusCode::UNAUTHORIZED,
            "missing or wrong token; send it as a Bearer token or a Basic password".into(),
        )),
        None if is_rebound => forbid("Host must be localhost or a loopback address, unless the server has a token"),
        None if on_loopback => Ok(()),
        None => Err(Refusal(
            StatusCode::UNAUTHORIZED,
            "this route needs a token, and the server has none; set SLOTSCOPE_TOKEN or --token-file".into(),
        )),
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

    fn status(headers: &[(&'static str, &str)], is_open: bool, on_loopback: bool, token: Option<&str>) -> u16 {
        let headers = headers.iter().map(|&(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        check(&headers, is_open, on_loopback, token).map_or_else(|refusal| refusal.0.as_u16(), |()| 200)
    }

    #[test]
    fn loopback_serves_its_own_names_only() {
        for (host, expected) in
            [("localhost:9", 200), ("127.0.0.1", 200), ("[::1]:9", 200), ("localhost.example.com", 403)]
        {
            assert_eq!(status(&[("host", host)], true, true, None), expected, "{host}");
        }
        for (origin, expected) in [("http://localhost:9", 200), ("http://localhost:8", 403), ("null", 403)] {
            assert_eq!(status(&[("host", "localhost:9"), ("origin", origin)], false, true, None), expected, "{origin}");
        }
    }

    #[test]
    fn elsewhere_only_metrics_and_health_are_open() {
        let host = ("host", "ci.example.com");
        assert_eq!(status(&[host], true, false, None), 200);
        assert_eq!(status(&[host], false, false, None), 401);
        for (credentials, expected) in
            [("Bearer s3", 200), ("basic dTpzMw==", 200), ("Bearer s", 401), ("Basic czM=", 401)]
        {
            assert_eq!(
                status(&[host, ("authorization", credentials)], false, false, Some("s3")),
                expected,
                "{credentials}"
            );
        }
    }
}
