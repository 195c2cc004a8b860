//! A map that only grows, and that threads read without writing to anything.

use std::sync::OnceLock;

struct Entry<T> {
    key: u64,
    value: T,
    /// By the next two bits of their keys.
    others: [Trie<T>; 4],
}

/// Its keys are hashes.
pub struct Trie<T>(OnceLock<Box<Entry<T>>>);

impl<T> Default for Trie<T> {
    fn default() -> Self {
        Trie(OnceLock::new())
    }
}

impl<T: Default> Trie<T> {
    /// The value of `key`, which is made if there is none and `may_add` agrees.
    #[inline]
    pub fn get(&self, key: u64, may_add: impl Fn() -> bool) -> Option<&T> {
        let (mut place, mut bits) = (&self.0, key);
        let new = || Box::new(Entry { key, value: T::default(), others: Default::default() });
        loop {
            let entry = place.get().or_else(|| may_add().then(|| place.get_or_init(new)))?;
            if entry.key == key {
                return Some(&entry.value);
            }
            (place, bits) = (&entry.others[bits as usize % 4].0, bits.rotate_right(2));
        }
    }
}
