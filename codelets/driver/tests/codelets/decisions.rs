//! Loops have the form that Graphcore's compiler gives them, since their cycles depend on it.
//!
//! The expected forms are those of the Colossus back end in graphcore/llvm-project-fork, and of the
//! listings in graphcore/hpc-cookbook.

use crate::support::source;
use tremula_driver::{Options, Stage};

const ADD: &str = "void f(float *restrict out, const float *restrict x, COUNT n) {
  out = __builtin_assume_aligned(out, ALIGNED);
  x = __builtin_assume_aligned(x, ALIGNED);
  for (COUNT i = 0; i < n; ++i) out[i] = x[i] + 1;
}";
const SUM: &str = "float f(const float *x, COUNT n) {
  float sum = 0;
  ASSUME;
  for (COUNT i = 0; i != n; ++i) sum += x[i];
  return sum;
}";

/// The mnemonics of a C source's code.
fn mnemonics(text: &str, flags: &str) -> Vec<String> {
    let options = Options::parse_line(&format!("--target=ipu2 {flags}")).unwrap();
    let listing = tremula_driver::translate(&source("f.c", text), &options, Stage::BackEnd);
    let listing = listing.unwrap().product;
    let halves = listing.split(['\n', '{', ';', '}']);
    halves.filter_map(|half| Some(half.split_whitespace().next()?.to_owned())).collect()
}

#[track_caller]
fn check(text: &str, flags: &str, present: &str, absent: &str) {
    let code = mnemonics(text, flags);
    let has = |mnemonic: &str| code.iter().any(|one| one == mnemonic);
    assert!(present.split(' ').all(has) && !absent.split(' ').any(has), "{code:?}");
}

#[test]
fn only_a_count_that_surely_fits_gets_rpt() {
    check(SUM, "-DCOUNT=unsigned -DASSUME=", "brnzdec ld32step", "rpt");
    check(SUM, "-DCOUNT=__UINT16_TYPE__ -DASSUME=", "rpt ld32step", "brnzdec");
    check(SUM, "-DCOUNT=unsigned -DASSUME=__builtin_assume(n<4096)", "rpt", "brnzdec");
}

#[test]
fn loops_over_floats_work_on_pairs() {
    check(ADD, "-DCOUNT=unsigned -DALIGNED=8", "ld64step f32v2add st64step brnzdec", "rpt");
    check(ADD, "-DCOUNT=unsigned -DALIGNED=4", "f32v2add st32step", "ld64step st64step");
    for flag in ["-O1", "-fno-vectorize"] {
        check(ADD, &format!("-DCOUNT=unsigned -DALIGNED=8 {flag}"), "f32add", "f32v2add");
    }
}

#[test]
fn a_known_limit_lets_any_step_be_counted() {
    let rows = "void g(unsigned); void f(unsigned i) { for (; i < LIMIT; i += 6) g(i); }";
    check(rows, "-DLIMIT=1000", "brnzdec", "rpt");
    check(rows, "-DLIMIT=0xfffffffe", "brnz", "brnzdec");
}

#[test]
fn like_operations_on_the_lanes_of_a_vector_are_one() {
    let lanes = "typedef float pair __attribute__((vector_size(8)));
      pair f(pair x, float y) { return (pair){x[0] * 3 - y, x[1] * 3 - y}; }";
    check(lanes, "", "f32v2mul f32v2sub", "f32mul f32sub");
    check(lanes, "-fno-slp-vectorize", "f32mul f32sub", "f32v2mul");
}

/// The float operations of one pass hide behind the next pass's index, whatever little that saves.
#[test]
fn passes_overlap_even_for_a_small_gain() {
    let gather = "float f(const float *x, unsigned row, float scale) {
      float most = 0;
      for (unsigned i = 0; i < 1000; ++i)
        most = __builtin_fmaxf(most, x[i / 16 * 96 + row + (i & 6) * 2 + (i & 1)] * scale * scale * scale);
      return most;
    }";
    assert!(mnemonics(gather, "").iter().filter(|one| *one == "f32max").count() > 1);
}

#[test]
fn sums_of_floats_keep_their_order() {
    check(SUM, "-DCOUNT=unsigned -DASSUME=", "f32add", "f32v2add");
}

#[test]
fn narrow_stores_are_calls_and_no_call_is_a_jump() {
    check("void f(char *p, char c) { *p = c; }", "", "call", "ldz8 bri");
    check("void g(void); void f(void) { g(); }", "", "call", "bri");
}
