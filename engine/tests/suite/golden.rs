//! The engine gives the answers that were recorded from Spark.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use spillbench_engine::*;

use crate::common::*;

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(name)
}

fn rows(name: &str, expected: usize) -> Vec<Value> {
    let text = fs::read_to_string(golden(name)).unwrap();
    assert_eq!(text.lines().count(), expected);
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn typed<T: DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

/// A row's path, comma list or glob, with each part under the input folder.
fn input(path: &str) -> String {
    let folder = golden("text/input/").display().to_string();
    if path.contains('{') { folder + path } else { format!("{folder}{}", path.replace(',', &format!(",{folder}"))) }
}

/// The counts and splits of a read, laid out as in a row.
fn read(path: &str, min_partitions: usize) -> Result<(Value, Vec<Value>)> {
    let lines = context(roomy()).text_files([input(path)], min_partitions);
    let counts = BTreeMap::from_iter(word_counts(&lines, 3).collect()?);
    let splits = plan_splits(&list_files([input(path)])?, min_partitions)?;
    assert_eq!(splits.len(), lines.partitions());
    let splits = splits.iter().zip(by_partition(&lines)).map(|(split, lines)| {
        let file = split.path.strip_prefix(golden("text/input")).unwrap();
        json!({ "file": file, "start": split.start, "length": split.length, "lines": lines })
    });
    Ok((json!(counts), splits.collect()))
}

#[test]
fn splits_lines_counts_and_errors_equal_sparks_but_for_two_wanted_differences() {
    let mut differing = Vec::new();
    for row in rows("text/expected.jsonl", 61) {
        let path = row["path"].as_str().unwrap();
        let agrees = match read(path, typed(&row["min_partitions"])) {
            Ok((counts, mut splits)) => {
                let mut expected = row["splits"].as_array().cloned().unwrap_or_default();
                // Spark lists a folder in the file system's order.
                if !path.contains(',') {
                    expected.sort_by_key(|split| split["file"].to_string());
                    splits.sort_by_key(|split| split["file"].to_string());
                }
                counts == row["counts"] && splits == expected
            }
            Err(error) => {
                matches!(error.root_cause(), Error::Input { path: named, .. } if named.ends_with(path))
                    && row["error"].is_string()
            }
        };
        differing.extend((!agrees).then(|| path.to_owned()));
    }
    assert_eq!(differing, ["invalid_surrogates.txt", "nested"]);
}

#[test]
fn unlike_in_spark_subfolders_are_read() {
    assert_eq!(read("nested", 1).unwrap().0, json!({ "inner": 1, "top": 1 }));
}

#[test]
fn unlike_in_spark_each_byte_of_an_encoded_surrogate_is_replaced() {
    let bytes = fs::read(input("invalid_surrogates.txt")).unwrap();
    let lines = read("invalid_surrogates.txt", 1).unwrap().1[0]["lines"].clone();
    assert_eq!(lines, json!([String::from_utf8_lossy(&bytes).trim_end()]));
    assert!(lines[0].as_str().unwrap().starts_with("a\u{fffd}\u{fffd}\u{fffd}b "));
}

#[test]
fn words_and_pairs_hash_as_on_the_jvm() {
    for row in rows("words.jsonl", 66) {
        let word: String = typed(&row["word"]);
        assert_eq!([word.partition_hash(), word.as_str().partition_hash()], [typed::<i32>(&row["hash_code"]); 2]);
        assert_eq!((typed::<i32>(&row["partition"]["7"]), word).partition_hash(), row["pair_hash_r7"], "{row}");
    }
}

#[test]
fn a_word_goes_to_the_same_reducer_as_in_spark() {
    let rows = rows("words.jsonl", 66);
    let words = context(roomy()).parallelize_pairs(rows.iter().map(|row| (typed::<String>(&row["word"]), ())), 1);
    for count in rows[0]["partition"].as_object().unwrap().keys() {
        let expected = sorted(rows.iter().map(|row| (typed(&row["word"]), typed(&row["partition"][count]))));
        let reducers: usize = count.parse().unwrap();
        for shuffled in [words.partition_by(reducers), words.reduce_by_key_with(reducers, |(), ()| ())] {
            let placed = shuffled.map_partitions(|task, records, out| {
                records.for_each(|word, ()| out(word, &task.partition()));
            });
            assert_eq!(sorted::<(String, usize)>(placed.collect().unwrap()), expected, "{reducers} reducers");
        }
    }
}

#[test]
fn a_map_output_has_sparks_names_and_index_layout() {
    let context = context(Config { combine: Combine::Full, ..roomy() });
    let counts = word_counts(&context.text_files([input("plain.txt")], 1), 8);
    let reducers = by_partition(&counts.map(|word, &n| (word.to_owned(), n)));
    let spark: Value = serde_json::from_slice(&fs::read(golden("index/expected.json")).unwrap()).unwrap();
    let contents: Vec<_> = reducers.into_iter().map(BTreeMap::from_iter).collect();
    assert_eq!(json!(contents), spark["uncompressed"]["partition_contents"]);

    let scratch = context.scratch_folder();
    assert_eq!(names_in(scratch), ["shuffle_0_0_0.data", "shuffle_0_0_0.index"]);
    let [ours, sparks] = [scratch, &golden("index")].map(|folder| {
        let bytes = fs::read(folder.join("shuffle_0_0_0.index")).unwrap();
        bytes.chunks(8).map(|offset| u64::from_be_bytes(offset.try_into().unwrap())).collect::<Vec<_>>()
    });
    assert_eq!(json!(sparks), spark["uncompressed"]["offsets"]);
    // The records are not Kryo's, so lengths differ; which partitions have any does not.
    let steps = |offsets: &[u64]| offsets.windows(2).map(|pair| pair[0].cmp(&pair[1])).collect::<Vec<_>>();
    assert_eq!(steps(&ours), steps(&sparks));
    assert_eq!([ours[0], ours[8]], [0, fs::metadata(scratch.join("shuffle_0_0_0.data")).unwrap().len()]);
}

#[test]
fn forced_spills_equal_sparks_in_every_task_on_both_sides() {
    for row in rows("spills_force.jsonl", 81) {
        let context = context(Config { combine: Combine::Full, force_spill: typed(&row["force_spill"]), ..roomy() });
        let ended = Heard::on(&context, |event| match *event {
            Event::TaskEnd { task, metrics, .. } => Some(((task.stage, task.partition), metrics.clone())),
            _ => None,
        });
        let lines = context.text_files([golden("small.txt")], typed(&row["min_partitions"]));
        assert_eq!(word_counts(&lines, typed(&row["reducers"])).count().unwrap(), 13310);

        let tasks = BTreeMap::from_iter(ended.take());
        let check = |side: &str, counter: &str, read: fn(&TaskMetrics) -> u64| {
            let of_side = tasks.iter().filter(|((stage, _), _)| ["map", "reduce"][*stage] == side);
            let counts: Vec<_> = of_side.map(|(_, metrics)| read(metrics)).collect();
            assert_eq!(json!(counts), row[side][counter], "{side} {counter} in {row}");
        };
        check("map", "spills", |metrics| metrics.spills(Side::Map));
        check("map", "lines", |metrics| metrics.input_records);
        check("map", "records_written", |metrics| metrics.shuffle_records_written);
        check("reduce", "spills", |metrics| metrics.spills(Side::Reduce));
        check("reduce", "records_read", |metrics| metrics.shuffle_records_read);
    }
}
