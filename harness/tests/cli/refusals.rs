use crate::Sandbox;

#[test]
fn wrong_usage_is_refused_before_any_trial_with_what_to_type() {
    let sandbox = Sandbox::new();
    sandbox.write("text.txt", "some words");
    sandbox.write("empty.txt", "");
    sandbox.write("fake.gz", "not gzip at all");
    sandbox.write("notes/report.md", "mine");
    let hundred = (1..=100).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
    let huge_grid = format!("sweep --input text.txt --reducers {hundred} --force-spill {hundred}");
    let cases = [
        ("sweep", "--workload zipf"),
        ("sweep --workload zipf --input text.txt", "cannot be used with"),
        ("sweep --workload zipf --size 128", "128m for MiB"),
        ("sweep --workload zipf --size 2t", "from 1k to 1t"),
        ("sweep --workload uniform --skew 1.2", "use --workload zipf"),
        ("sweep --input missing.txt", "missing.txt"),
        ("sweep --input '*.log'", "matches no file"),
        ("sweep --input -", "save it to a file"),
        ("sweep --input empty.txt", "holds no text"),
        ("sweep --input fake.gz", "cannot read fake.gz"),
        ("sweep --input text.txt --file-buffer 1500b", "try 2k"),
        ("sweep --input text.txt --file-buffer 32k,32KiB", "lists 32k twice"),
        ("sweep --input text.txt --force-spill 100,000", "write numbers without one"),
        ("sweep --input text.txt --reducers 0", "1 or more"),
        ("sweep --input text.txt --reducers 2,999999999", "past the limit"),
        ("sweep --input text.txt --timeout 5", "90s"),
        ("sweep --input text.txt --repeats 100000", "lower --repeats"),
        (&huge_grid, "list fewer values"),
        ("sweep --input text.txt --out text.txt/run", "give --out"),
        ("sweep --input text.txt --out notes", "would be overwritten"),
        ("sweep --input text.txt --scratch text.txt/scratch", "give --scratch"),
        ("sweep --input text.txt --cache text.txt/cache", "give --cache"),
        ("run --input text.txt --reducers 2,4", "harness sweep"),
        ("run --input text.txt --counts missing/counts.tsv", "give --counts"),
        ("run --input text.txt --counts text.txt --overwrite", "part of the input"),
        ("run --input text.txt --counts notes/report.md", "--overwrite"),
        ("run --input text.txt --counts counts.tsv --job sort", "--job wordcount"),
        ("run --input text.txt --counts - --json", "give --counts a file"),
        ("run --input text.txt --counts new/", "name a file"),
        ("report notes", "holds no run"),
    ];
    for (arguments, advice) in cases {
        let (stdout, stderr) = sandbox.expect(2, arguments);
        assert!(stdout.is_empty() && stderr.contains(advice), "harness {arguments}\n{stderr}");
    }
    assert!(!sandbox.path("runs").exists());
    assert_eq!([sandbox.read("text.txt"), sandbox.read("notes/report.md")], ["some words", "mine"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_refused_as_input() {
    assert!(Sandbox::new().expect(2, "run --input /dev/stdin").1.contains("is a pipe"));
}
