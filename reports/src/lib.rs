//! Stored trials, statistics and reports for Spillbench.
