//! [`Data`] for any serde type.

use std::{
    any::type_name,
    borrow::Cow,
    mem::needs_drop,
    ops::{Deref, DerefMut},
};

use serde::{Serialize, de::DeserializeOwned};

use super::{Data, serde_heap};
use crate::BoxError;

/// Makes a serde type usable as a key, a value or a combiner.
///
/// The format is postcard, which does not describe itself, so attributes that need that
/// (`untagged`, `tag`, `flatten`, `skip_serializing_if`) fail the job. In a key, use `BTreeMap` and
/// `BTreeSet`: equal hash maps do not encode to equal bytes. Heap size is estimated from the shape.
///
/// ```
/// use spillbench_engine::{Context, Serde};
///
/// #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
/// struct Visit { page: String, status: u16 }
///
/// let visit = Visit { page: "/".into(), status: 200 };
/// let visits = Context::new(Default::default())?.parallelize(vec![visit.clone(); 3], 2);
/// let counts = visits.key_by(|visit| Serde(visit.clone())).map_values(|_| 1).reduce_by_key(|a, b| a + b);
/// assert_eq!(counts.collect()?, [(Serde(visit), 3)]);
/// # Ok::<(), spillbench_engine::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serde<T>(pub T);

impl<T> Deref for Serde<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Serde<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static> Data for Serde<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        if let Err(cause) = postcard::to_io(&self.0, out) {
            panic!("postcard cannot encode {}: {cause}", type_name::<T>());
        }
    }

    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>, BoxError> {
        const HELP: &str = "serde's untagged, tag, flatten and skip_serializing_if do not work with postcard";
        match postcard::take_from_bytes(bytes) {
            Ok((value, [])) => Ok(Cow::Owned(Serde(value))),
            Ok(_) => Err(format!("bytes were left over; {HELP}").into()),
            Err(cause) => Err(format!("{cause}; {HELP}").into()),
        }
    }

    fn heap_size(&self) -> usize {
        if needs_drop::<T>() { serde_heap::estimate(&self.0) } else { 0 }
    }
}
