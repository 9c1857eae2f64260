//! Exit statuses, messages, folders and output files.

use std::fs;

use crate::support::*;

#[test]
fn bad_input_gets_one_line_and_status_2() {
    let junit = br#"<?xml version="1.0"?><testsuites><testsuite name="pytest"/></testsuites>"#;
    for (arguments, input, reason) in [
        ("report -", &b""[..], "standard input: not a pytest report log: it is empty"),
        ("report -", junit, "JUnit XML"),
        ("report -", b"PK\x03\x04\x14\0\0\0\x08\0 and so on", "zip archive"),
        ("report -", b"{\n  \"tests\": []\n}\n", "looks like JSON"),
        ("report -", b"{\"$report_type\": \"SessionStart\"}\r{}\r", "carriage return"),
        ("report -", b"[{\"$report_type\": \"SessionStart\"}]", "one JSON array"),
        ("report -", b"=== 3 passed in 0.1s ===\n", "plain text"),
        (
            "report -",
            br#"{"$report_type": "SessionStart", "slotscope": {"format": 2, "session": 7}}"#,
            "newer slotscope",
        ),
        (
            "report tests/fixtures/logs/sigkill_bz2/log.jsonl.bz2",
            b"",
            "log.jsonl.bz2: not a pytest report log: it is empty",
        ),
        ("report no/such.jsonl", b"", "no/such.jsonl: "),
        ("report src", b"", "src: no *.jsonl logs"),
        ("report --targt 4 -", b"", "'--target'"),
        ("report --target 0 -", b"", "'0'"),
        ("report --underfill-threshold NaN -", b"", "expected seconds"),
        ("report --label run_id=x -", b"", "reserved"),
        ("report --label a-b=x -", b"", "letters, digits and underscores"),
        ("check --min-utilization 80 -", b"", "from 0 to 1"),
        ("push -", b"", "no destination"),
        ("push --otlp-endpoint localhost:4318 -", b"", "http://"),
    ] {
        let done = slotscope(arguments, input);
        assert_eq!((done.status, done.out.as_str(), done.err.lines().count()), (2, "", 1), "{arguments}: {}", done.err);
        assert!(done.err.contains(reason), "{arguments}: {}", done.err);
    }
}

#[test]
fn one_bad_log_in_a_folder_stops_no_other() {
    let folder = tempfile::Builder::new().prefix("odd [név] *").tempdir().unwrap();
    fs::create_dir(folder.path().join("deep")).unwrap();
    for (name, content) in [
        ("a.jsonl", bytes("serial")),
        ("b.jsonl", vec![]),
        ("deep/c.JSONL.gz", bytes("compressed_gz")),
        ("junit.xml", vec![]),
    ] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let done = run(binary("report --format json").arg(folder.path()), "");
    assert_eq!((done.status, done.json().len(), done.err.lines().count()), (2, 2, 1));
    assert!(done.err.contains("b.jsonl"));
}

#[test]
fn an_output_file_is_replaced_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pytest.prom");
    fs::write(&file, "old").unwrap();
    let mut reader = fs::File::open(&file).unwrap();
    assert_eq!(run(binary("report --format prometheus - -o").arg(&file), "junk").status, 2);
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");
    assert_eq!(run(binary("report --format prometheus - -o").arg(&file), bytes("serial")).status, 0);
    assert!(fs::read_to_string(&file).unwrap().starts_with("# HELP pytest_run_info"));
    assert_eq!(
        (std::io::read_to_string(&mut reader).unwrap().as_str(), folder.path().read_dir().unwrap().count()),
        ("old", 1)
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    for format in ["text", "json", "prometheus", "markdown", "html"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let done = run(binary(&format!("report --format {format} examples/skewed.jsonl")).stdout(writer), "");
        assert_eq!((done.status, done.err.as_str()), (0, ""), "{format}");
    }
}

#[test]
fn help_has_examples_and_completions_know_the_options() {
    for command in ["", "report", "serve", "push", "check", "simulate", "dashboards"] {
        assert!(slotscope(&format!("{command} --help"), "").out.contains("Example"), "{command}");
    }
    assert!(slotscope("completions bash", "").out.contains("--underfill-threshold"));
}
