//! Corpus generators and benchmark jobs for Spillbench.
