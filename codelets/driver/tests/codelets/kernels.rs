//! Compiled inner loops against hand-written ones. `--nocapture` prints the table.

use crate::support::{Bench, FREE_MEMORY, STACKS, compile, data, source};
use tremula_driver::Input;
use tremula_image::LaunchKind::Worker;
use tremula_isa::WORKERS;

const KERNELS: [&str; 10] = [
    "axpy",
    "dot",
    "stencil",
    "histogram",
    "add_halves",
    "scaled_relu",
    "narrow",
    "gather",
    "prefix_sum",
    "quadratic",
];
const WORDS: usize = 1024;

const ENTRY: &str = "struct State { void (*kernel)(void *, void *, void *, unsigned); void *x, *y, *out; unsigned n; };
__attribute__((colossus_vertex)) void entry(void) {
  struct State *s = __builtin_ipu_get_vertex_base();
  s->kernel(s->x, s->y, s->out, s->n);
}";

/// The bundles that one more element takes, and the output.
fn measure(bench: &mut Bench, symbol: &str) -> (f64, Vec<u32>) {
    let [x, y, out] = [1, 2, 3].map(|n| FREE_MEMORY + n * 8 * WORDS as u32);
    // As floats and as pairs of halves, these are all between 1 and 2.
    let mut rng = fastrand::Rng::with_seed(1);
    let mut cycles = |count: u32| {
        for array in [x, y, out] {
            bench.write_words(
                array,
                &(0..WORDS).map(|_| 0x3f80_3c00 | rng.u32(..) & 0x007f_03ff).collect::<Vec<_>>(),
            );
        }
        bench
            .write_words(FREE_MEMORY, &[bench.image.address_of(symbol).unwrap(), x, y, out, count]);
        bench.run("entry", Worker).unwrap().cycles
    };
    let (short, long) = (cycles(100), cycles(500));
    (
        ((long - short) as f64 / 400.0 / WORKERS as f64 * 10.0).round() / 10.0,
        bench.words(out, WORDS),
    )
}

#[test]
fn inner_loops_are_within_a_quarter_of_hand_written_ones() {
    let inputs = [
        Input::File(data("kernels/kernels.cpp")),
        Input::File(data("kernels/by_hand.S")),
        source("entry.c", ENTRY),
    ];
    let symbols: Vec<String> =
        KERNELS.iter().flat_map(|name| [name.to_string(), format!("{name}_by_hand")]).collect();
    let entries: Vec<_> =
        symbols.iter().map(|symbol| (&**symbol, Worker)).chain([("entry", Worker)]).collect();
    let mut bench = Bench::new(&compile(&inputs, "-O2"), &entries, STACKS).unwrap();
    let mut slow = Vec::new();
    println!("{:12} compiled  by hand", "kernel");
    for pair in symbols.chunks(2) {
        let ((compiled, ours), (by_hand, theirs)) =
            (measure(&mut bench, &pair[0]), measure(&mut bench, &pair[1]));
        println!("{:12} {compiled:8} {by_hand:8}", pair[0]);
        assert!(ours == theirs, "the two forms of {} compute different things", pair[0]);
        slow.extend((compiled > 1.25 * by_hand).then_some(&pair[0]));
    }
    assert!(slow.is_empty(), "too slow: {slow:?}");
}
