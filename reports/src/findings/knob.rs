//! A setting that a run varied.

use indexmap::IndexSet;

use crate::settings::{Settings, Value};

#[derive(Debug)]
pub(crate) struct Knob<'a> {
    pub key: &'a str,
    /// Numbers in rising order, then `off`. Texts stay in the order they were listed in.
    pub values: IndexSet<&'a Value>,
}

impl<'a> Knob<'a> {
    pub fn new(key: &'a str, values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut values: IndexSet<&Value> = values.into_iter().collect();
        values.sort_by(|a, b| match (a, b) {
            (Value::Text(_), Value::Text(_)) => std::cmp::Ordering::Equal,
            _ => a.cmp(b),
        });
        Self { key, values }
    }

    pub fn index_in(&self, settings: &Settings) -> Option<usize> {
        self.values.get_index_of(settings.get(self.key)?)
    }

    pub fn label(&self, index: usize) -> String {
        self.values[index].readable(self.key)
    }

    pub fn labels(&self) -> Vec<String> {
        self.values.iter().map(|value| value.readable(self.key)).collect()
    }
}
