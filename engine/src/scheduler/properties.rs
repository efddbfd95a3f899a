//! Job-local properties: each thread has its own set for each context.

use std::{cell::RefCell, collections::BTreeMap};

thread_local! {
    static BY_CONTEXT: RefCell<BTreeMap<usize, BTreeMap<String, String>>> = const { RefCell::new(BTreeMap::new()) };
}

pub(crate) fn set(context: usize, key: &str, value: Option<&str>) {
    BY_CONTEXT.with_borrow_mut(|all| {
        let properties = all.entry(context).or_default();
        match value {
            Some(value) => properties.insert(key.to_owned(), value.to_owned()),
            None => properties.remove(key),
        }
    });
}

pub(super) fn of_this_thread(context: usize) -> BTreeMap<String, String> {
    BY_CONTEXT.with_borrow(|all| all.get(&context).cloned().unwrap_or_default())
}
