//! Joins a log of requests with a log of responses, and reports on each page.
//!
//! `cargo run -p spillbench-engine --example join_logs [REQUESTS RESPONSES]`
//!
//! A request is `ID PAGE` and a response is `ID STATUS MILLISECONDS`. Without paths, it joins two short logs.

mod common;

use std::{io::Write, path::PathBuf, process::ExitCode};

use serde::{Deserialize, Serialize};
use spillbench_engine::{BoxError, Context, Serde};

const SAMPLE: &[(&str, &str)] = &[
    ("requests.log", "r1 /home\nr2 /cart\nr3 /home\nr4 /cart\nr5 /cart\n"),
    ("responses.log", "r3 200 30\nr1 200 12\nr5 500 250\nr2 200 40\nr9 200 5\n"),
];

#[derive(Clone, Serialize, Deserialize)]
struct Response {
    status: u16,
    milliseconds: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Report {
    requests: u64,
    unanswered: u64,
    failed: u64,
    slowest: Option<u64>,
}

fn main() -> ExitCode {
    common::main(SAMPLE, run)
}

fn run(context: &Context, paths: &[PathBuf], out: &mut (dyn Write + Send)) -> Result<(), BoxError> {
    let [requests, responses] = paths else { return Err("give two paths: the requests, then the responses".into()) };
    let requests = context.text_file(requests).try_flat_map_to_pair(|line, out| {
        line.split_once(' ').map(|(id, page)| out(id, page)).ok_or_else(|| format!("{line:?} is not `ID PAGE`"))
    });
    let responses = context.text_file(responses).try_flat_map_to_pair(|line, out| {
        let parsed = parse_response(line).map(|(id, response)| out(id, &Serde(response)));
        parsed.ok_or_else(|| format!("{line:?} is not `ID STATUS MILLISECONDS`"))
    });
    let reports = requests
        .left_outer_join(&responses)
        .flat_map_to_pair(|_id, (page, response), out| out(page, &Serde(Report::of(response.as_deref()))))
        .reduce_by_key(|a, b| Serde(a.plus(b)));

    writeln!(out, "page\trequests\tunanswered\tfailed\tslowest ms")?;
    reports.sort_by_key().try_for_each_in_order(|page, Serde(Report { requests, unanswered, failed, slowest })| {
        let slowest = slowest.map_or("-".to_owned(), |milliseconds| milliseconds.to_string());
        writeln!(out, "{page}\t{requests}\t{unanswered}\t{failed}\t{slowest}")
    })?;
    Ok(())
}

fn parse_response(line: &str) -> Option<(&str, Response)> {
    let (id, rest) = line.split_once(' ')?;
    let (status, milliseconds) = rest.split_once(' ')?;
    Some((id, Response { status: status.parse().ok()?, milliseconds: milliseconds.parse().ok()? }))
}

impl Report {
    fn of(response: Option<&Response>) -> Report {
        Report {
            requests: 1,
            unanswered: response.is_none().into(),
            failed: response.is_some_and(|response| response.status >= 500).into(),
            slowest: response.map(|response| response.milliseconds),
        }
    }

    fn plus(&self, other: &Report) -> Report {
        Report {
            requests: self.requests + other.requests,
            unanswered: self.unanswered + other.unanswered,
            failed: self.failed + other.failed,
            slowest: self.slowest.max(other.slowest),
        }
    }
}

#[test]
fn each_page_is_reported_with_its_unanswered_and_failed_requests() {
    let output = common::output(SAMPLE, run).unwrap();
    assert_eq!(Vec::from_iter(output.lines().skip(1)), ["/cart\t3\t1\t1\t250", "/home\t2\t0\t0\t30"]);
}

#[test]
fn a_malformed_line_is_quoted_in_the_error() {
    let error = common::output(&[SAMPLE[0], ("responses.log", "r1 OK 12")], run).unwrap_err();
    assert!(error.to_string().ends_with("\"r1 OK 12\" is not `ID STATUS MILLISECONDS`"), "{error}");
}
