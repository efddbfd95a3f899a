//! A value of either side of a cogroup, so that both sides can go through one shuffle.

use std::borrow::Cow;

use crate::{
    BoxError, Data,
    data::{Encoded, allocation, integer_len},
};

/// The value's encoding and then one byte, which is its side plus one.
#[derive(Clone, Default)]
pub(crate) struct Tagged {
    /// All of that as a number, if it fits one. The last byte is never 0, so it survives.
    integer: Option<u64>,
    bytes: Vec<u8>,
}

impl Tagged {
    #[inline(always)]
    pub fn set<V: Data + ?Sized>(&mut self, value: &V, side: u8) {
        self.integer = match value.encoded() {
            Some(Encoded::Integer(bits)) if bits >> 56 == 0 => {
                Some(bits | u64::from(side + 1) << (8 * integer_len(bits)))
            }
            _ => {
                self.bytes.clear();
                value.encode(&mut self.bytes);
                self.bytes.push(side + 1);
                None
            }
        };
    }

    #[inline(always)]
    pub fn side_of(encoded: &[u8]) -> usize {
        usize::from(encoded[encoded.len() - 1] - 1)
    }
}

impl Data for Tagged {
    fn encode(&self, out: &mut Vec<u8>) {
        match self.integer {
            Some(bits) => bits.encode(out),
            None => out.extend_from_slice(&self.bytes),
        }
    }

    #[inline(always)]
    fn encoded(&self) -> Option<Encoded<'_>> {
        Some(self.integer.map_or(Encoded::Bytes(&self.bytes), Encoded::Integer))
    }

    fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>, BoxError> {
        Ok(Cow::Owned(if bytes.len() <= 8 {
            Tagged { integer: Some(*u64::decode(bytes)?), bytes: Vec::new() }
        } else {
            Tagged { integer: None, bytes: bytes.to_vec() }
        }))
    }

    fn heap_size(&self) -> usize {
        allocation(self.bytes.capacity())
    }
}
