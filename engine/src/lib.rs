//! An RDD engine for data larger than memory, with Spark's sort shuffle and spill rules.
