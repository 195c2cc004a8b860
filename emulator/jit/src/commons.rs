//! What the engines of different images share, by the content of their code.

use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Each value lives for as long as some engine holds it.
pub struct Commons<K, V>(Mutex<FxHashMap<K, Weak<V>>>);

impl<K: Eq + Hash, V> Commons<K, V> {
    pub const fn new() -> Self {
        Commons(Mutex::new(FxHashMap::with_hasher(FxBuildHasher)))
    }

    fn lock(&self) -> MutexGuard<'_, FxHashMap<K, Weak<V>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.lock().get(key)?.upgrade()
    }

    /// Threads that ask at once may each make a value of their own.
    pub fn get_or_make(&self, key: K, make: impl FnOnce() -> V) -> Arc<V> {
        self.get(&key).unwrap_or_else(|| {
            let (new, mut all) = (Arc::new(make()), self.lock());
            if all.len() == all.capacity() {
                all.retain(|_, value| value.strong_count() > 0);
            }
            all.insert(key, Arc::downgrade(&new));
            new
        })
    }
}
