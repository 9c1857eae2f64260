//! Any query and any body, to a real server in this process. The input's first line is the query.
#![no_main]

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::LazyLock;

static SERVER: LazyLock<SocketAddr> = LazyLock::new(|| {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let folder = tempfile::tempdir().unwrap().keep();
    let command = format!("slotscope serve --max-upload=1 --log-budget=8 --listen={address} --data-dir");
    std::thread::spawn(move || slotscope::cli::main(command.split(' ').map(Into::into).chain([folder.into()])));
    while TcpStream::connect(address).is_err() {
        std::thread::yield_now();
    }
    address
});

fn exchange(request: &[u8]) -> String {
    let (mut connection, mut reply) = (TcpStream::connect(*SERVER).unwrap(), Vec::new());
    connection.write_all(request).and_then(|()| connection.read_to_end(&mut reply)).unwrap();
    String::from_utf8(reply).unwrap()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (query, body) = input.split_at(input.iter().position(|&byte| byte == b'\n').unwrap_or(0));
    let head = format!(" HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len() - usize::from(body.starts_with(b"\n")));
    let reply =
        exchange(&[b"POST /api/v1/runs?", query, head.as_bytes(), body.strip_prefix(b"\n").unwrap_or(body)].concat());
    assert!(["200", "201", "400", "413", "414", "431"].contains(&&reply[9..12]), "{reply}");
    // Whatever was stored must come back.
    if let Some((_, rest)) = reply.split_once("\"run_id\":\"").filter(|_| &reply[9..12] == "201") {
        let pages = ["runs", "builds", "changes"].map(|kind| format!("/{kind}/{}", &rest[..16]));
        for path in pages.iter().map(String::as_str).chain(["/api/v1/runs?limit=2", "/builds?limit=2"]) {
            assert_eq!(&exchange(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())[9..12], "200");
        }
    }
});
