//! The instruction table against known words. The data file credits each row.

use std::collections::BTreeSet;
use tremula_assembler::assemble;
use tremula_isa::{Arch, Form, Instruction, Issue};

struct Row {
    text: &'static str,
    context: &'static str,
    bytes: Vec<u8>,
    direction: &'static str,
}

fn rows() -> impl Iterator<Item = Row> {
    include_str!("data/encodings.tsv").lines().filter(|line| !line.starts_with('#')).map(|line| {
        let columns: Vec<_> = line.split('\t').collect();
        let bytes =
            columns[2].split(' ').map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect();
        Row { text: columns[0], context: columns[1], bytes, direction: columns[3] }
    })
}

fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

#[test]
fn text_assembles_to_its_bytes() {
    for row in rows().filter(|row| row.direction != "dis") {
        for context in
            ["worker", "supervisor"].into_iter().filter(|c| [c, "both"].contains(&row.context))
        {
            let source = format!(".allow_invalid_repeat\n.{context}\n{}", row.text);
            let object =
                assemble(&source, "row", Arch::Ipu21).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(object.sections[0].data, row.bytes, "{}", row.text);
        }
    }
}

#[test]
fn bytes_print_as_their_text() {
    for row in rows().filter(|row| row.direction != "asm") {
        let words = words(&row.bytes);
        let issue = Issue::decode(words[0], Some(words.get(1).copied().unwrap_or(0)));
        assert_eq!(issue.map_or("(invalid)".into(), |issue| issue.to_string()), row.text);
    }
}

#[test]
fn every_form_has_a_row_and_encodes_what_it_decodes() {
    let mut seen = BTreeSet::new();
    for word in rows().flat_map(|row| words(&row.bytes)) {
        if let Some(instruction) = Instruction::decode(word) {
            assert_eq!(instruction.encode(), Some(word), "{instruction}");
            seen.insert(instruction.form.bits);
        }
    }
    let missing: Vec<_> =
        Form::all().filter(|form| !seen.contains(&form.bits)).map(Form::syntax).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn no_two_forms_overlap() {
    for (index, a) in Form::all().enumerate() {
        for b in Form::all().skip(index + 1) {
            assert_ne!((a.bits ^ b.bits) & a.mask & b.mask, 0, "{} and {}", a.syntax(), b.syntax());
        }
    }
}
