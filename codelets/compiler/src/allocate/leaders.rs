//! Union and find.

/// Disjoint sets of numbers.
pub struct Leaders(Vec<usize>);

impl Leaders {
    pub fn new(count: usize) -> Leaders {
        Leaders((0..count).collect())
    }

    pub fn find(&mut self, mut n: usize) -> usize {
        while self.0[n] != n {
            self.0[n] = self.0[self.0[n]];
            n = self.0[n];
        }
        n
    }

    /// The first one's leader leads both.
    pub fn join(&mut self, first: usize, second: usize) {
        let second = self.find(second);
        self.0[second] = self.find(first);
    }
}
