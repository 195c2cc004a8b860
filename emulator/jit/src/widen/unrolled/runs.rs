//! The words that a stretch reaches, as a few strided runs for its footprints.

/// So many different runs may take turns before the first comes again.
const LONGEST_PERIOD: usize = 8;

/// Offsets count from the lowest byte of the area.
#[derive(Clone, Copy)]
pub struct Run {
    pub area: usize,
    pub start: u32,
    pub stride: u32,
    pub bytes: u32,
    pub count: u32,
}

/// Runs that cover `words`, which are areas and offsets, and ascend.
pub fn covering(words: &[(usize, u32)]) -> Vec<Run> {
    let dense = words.chunk_by(|one, next| (one.0, one.1 + 4) == *next).map(|all| {
        let ((area, start), bytes) = (all[0], 4 * all.len() as u32);
        Run { area, start, stride: 0, bytes, count: 1 }
    });
    let dense = Vec::from_iter(dense);
    let (mut is_taken, mut all) = (vec![false; dense.len()], Vec::new());
    for (first, run) in dense.iter().enumerate() {
        if is_taken[first] {
            continue;
        }
        let with_period = |period: usize| {
            let next = dense.get(first + period).filter(|next| next.area == run.area);
            let stride = next.map_or(0, |next| next.start - run.start);
            let fits = |&(turn, index): &(u32, usize)| {
                let Run { area, start, bytes, .. } = dense[index];
                !is_taken[index]
                    && (area, start, bytes) == (run.area, run.start + turn * stride, run.bytes)
            };
            let count = (0..).zip((first..dense.len()).step_by(period)).take_while(fits).count();
            (Run { stride, count: count as u32, ..*run }, period)
        };
        let longest = (1..=LONGEST_PERIOD).rev().map(with_period).max_by_key(|one| one.0.count);
        let (run, period) = longest.expect("there are periods");
        (0..run.count as usize).for_each(|turn| is_taken[first + turn * period] = true);
        all.push(run);
    }
    all
}
