use proptest::prelude::*;
use spillbench_reports::{SizeError, format_size, parse_size};

#[test]
fn every_spelling_that_spark_reads_is_binary() {
    for text in ["32k", "32K", "32kb", "32KB", "32KiB", " 32k ", "32768b"] {
        assert_eq!(parse_size(text), Ok(32_768), "{text}");
    }
    assert_eq!(parse_size("3g"), Ok(3 << 30));
    assert_eq!(format_size(32_768), "32k");
    assert_eq!(format_size(0), "0b");
}

#[test]
fn each_bad_size_is_refused_for_its_own_reason() {
    assert_eq!(parse_size("32"), Err(SizeError::NoUnit("32".into())));
    assert_eq!(parse_size("1.5g"), Err(SizeError::Fraction("1.5g".into())));
    for text in ["16384p", "99999999999999999999b"] {
        assert_eq!(parse_size(text), Err(SizeError::TooLarge(text.into())));
    }
    for text in ["", "k", "-1k", "32x", "32kk", "32ib", "３２k"] {
        assert_eq!(parse_size(text), Err(SizeError::Malformed(text.into())));
    }
}

proptest! {
    #[test]
    fn formatted_sizes_read_back_equal(count: u64, shift in 0..64u32) {
        prop_assert_eq!(parse_size(&format_size(count << shift)), Ok(count << shift));
    }
}
