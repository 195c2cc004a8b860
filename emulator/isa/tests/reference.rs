//! Makes `docs/instructions.md` from the table. `TREMULA_BLESS=1` writes it; otherwise it is checked.

use tremula_isa::{BUNDLE_BIT, Form, Op, Traits};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/instructions.md");
const HEADING: &str = "# Instruction reference

This page is generated from `emulator/isa/src/table.rs`. To update it, run
`TREMULA_BLESS=1 cargo test --release -p tremula-isa`.

In an encoding, bit 31 comes first, `c` is the bundle bit, and `p` to `t` are the operands in order.
`zimmN` and `simmN` are unsigned and signed immediates of N bits, and `himm12` is a word whose low
20 bits are zero. Aux instructions run only on workers. [assembly.md](assembly.md) has the syntax and
the aliases, and [timing.md](timing.md) the cycles.

| Syntax | Does | Runs on | Encoding |
|---|---|---|---|
";

fn encoding(form: &Form) -> String {
    let symbol = |bit: u32| match form
        .operands
        .iter()
        .position(|operand| operand.scatter(u32::MAX) & bit != 0)
    {
        Some(index) => char::from(b'p' + index as u8),
        None if bit == BUNDLE_BIT && form.mask & bit == 0 => 'c',
        None => char::from(b'0' + u8::from(form.bits & bit != 0)),
    };
    (0..32).rev().map(|position| symbol(1 << position)).collect()
}

fn row(form: &Form, summary: &str) -> String {
    let first_of = |names: &[(Traits, &'static str)]| {
        names.iter().find(|name| form.traits.contains(name.0)).map_or("", |name| name.1)
    };
    let place = first_of(&[
        (Traits::AUX, "aux"),
        (Traits::MAIN, "main"),
        (Traits::WORKER, "main, worker"),
        (Traits::SUPERVISOR, "supervisor"),
    ]);
    let arch = first_of(&[(Traits::IPU2, ", ipu2"), (Traits::IPU21, ", ipu21")]);
    format!("| `{}` | {summary} | {place}{arch} | `{}` |\n", form.syntax(), encoding(form))
}

#[test]
fn the_reference_page_matches_the_table() {
    let rows = Op::ALL.iter().flat_map(|op| {
        op.forms()
            .iter()
            .enumerate()
            .map(|(index, form)| row(form, if index == 0 { op.summary() } else { "" }))
    });
    let page = HEADING.to_string() + &rows.collect::<String>();
    if std::env::var_os("TREMULA_BLESS").is_some() {
        std::fs::write(PAGE, &page).unwrap();
    }
    assert!(std::fs::read_to_string(PAGE).unwrap() == page, "docs/instructions.md is out of date");
}
