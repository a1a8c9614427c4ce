//! A vocabulary's strings: a dictionary in memory, or arrays in a file that are searched in place.

use std::sync::Arc;

use nabe_kernels::Buffer;

use super::Dictionary;
use crate::deferred::Deferred;
use crate::table::StringBuffer;

/// A vocabulary's strings, in memory or in a mapped file. Clones share the strings.
#[derive(Clone, Debug)]
pub enum Keys {
    Owned(Arc<Dictionary>),
    Mapped(HashedKeys),
}

#[derive(Clone, Debug)]
pub struct HashedKeys {
    pub strings: StringBuffer,
    /// Each string's CRC-32 in the high half and its code in the low one, ascending.
    pub hashes: Buffer<u64>,
    dictionary: Deferred<Dictionary>,
}

fn hash(key: &str) -> u64 {
    u64::from(crc32fast::hash(key.as_bytes())) << 32
}

impl HashedKeys {
    pub fn new(strings: StringBuffer, hashes: Buffer<u64>) -> Self {
        let all = strings.clone();
        Self { strings, hashes, dictionary: Deferred::new(move || Dictionary::listing(all.iter())) }
    }

    pub fn code(&self, key: &str) -> Option<usize> {
        let (wanted, entry) = (hash(key), |at: usize| self.hashes.part(at..at + 1)[0]);
        let (mut low, mut high) = (0, self.hashes.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if entry(middle) < wanted { (middle + 1, high) } else { (low, middle) };
        }
        let alike = (low..self.hashes.len()).map(entry).take_while(|it| it >> 32 == wanted >> 32);
        alike.map(|it| it as u32 as usize).find(|&code| self.strings.get(code) == Some(key))
    }
}

impl Default for Keys {
    fn default() -> Self {
        Self::Owned(Arc::default())
    }
}

impl Keys {
    pub fn len(&self) -> usize {
        match self {
            Self::Owned(dictionary) => dictionary.len(),
            Self::Mapped(keys) => keys.strings.len(),
        }
    }

    pub fn get(&self, code: usize) -> Option<&str> {
        match self {
            Self::Owned(dictionary) => dictionary.get(code),
            Self::Mapped(keys) => keys.strings.get(code),
        }
    }

    /// Returns the strings as a dictionary. For a file, this reads all the strings once.
    pub fn dictionary(&self) -> &Dictionary {
        match self {
            Self::Owned(dictionary) => dictionary,
            Self::Mapped(keys) => &keys.dictionary,
        }
    }

    pub fn to_mut(&mut self) -> &mut Dictionary {
        match self {
            Self::Owned(dictionary) => Arc::make_mut(dictionary),
            Self::Mapped(keys) => {
                *self = Self::Owned(Arc::new(Dictionary::listing(keys.strings.iter())));
                self.to_mut()
            }
        }
    }

    /// Returns the keys in the form that a file holds.
    pub fn hashed(&self) -> HashedKeys {
        if let Self::Mapped(keys) = self {
            return keys.clone();
        }
        let keys = self.dictionary().iter();
        let mut hashes = Vec::from_iter(keys.clone().zip(0..).map(|(key, code)| hash(key) | code));
        hashes.sort_unstable();
        HashedKeys::new(keys.collect(), hashes.into())
    }
}
