//! Metadata.

use super::{Parsed, Parser};
use crate::ir::lexer::Token;
use crate::ir::metadata::{Item, Node};
use crate::ir::{Type, ValueKind};

impl Parser<'_> {
    pub fn node(&mut self) -> Parsed<Node> {
        self.accept_word("distinct");
        self.nested(|this| match (this.next(), this.next()) {
            (Token::Metadata(kind), Token::Mark(b'(')) => {
                Ok(Node { kind: kind.to_owned(), fields: this.list(b')', Self::field)? })
            }
            (Token::Mark(b'!'), Token::Mark(b'{')) => {
                Ok(Node { kind: String::new(), fields: this.list(b'}', Self::field)? })
            }
            _ => this.fail("expected a metadata node"),
        })
    }

    fn field(&mut self) -> Parsed<(String, Item)> {
        let mut name = String::new();
        if self.ahead(1) == Token::Mark(b':') {
            name = self.word()?.to_owned();
            self.next();
        }
        Ok((name, self.item()?))
    }

    pub fn item(&mut self) -> Parsed<Item> {
        match (self.peek(), self.ahead(1)) {
            (Token::Metadata(_), Token::Mark(b'(')) | (Token::Mark(b'!'), Token::Mark(b'{')) => {
                self.node().map(|_| Item::Other)
            }
            (Token::Metadata(id), _) => {
                self.next();
                Ok(id.parse().map_or(Item::Other, Item::Reference))
            }
            (Token::Text(_), _) | (Token::Mark(b'!'), Token::Text(_)) => {
                self.accept_mark(b'!');
                self.text().map(Item::Text)
            }
            _ if self.at_type() => {
                let value = self.typed_value()?;
                Ok(match (value.ty, value.kind) {
                    (Type::Int(_), ValueKind::Zero) => Item::Number(0),
                    (Type::Int(..=64), ValueKind::Bits(words)) => Item::Number(
                        words.iter().rev().fold(0, |high, &word| high << 32 | i128::from(word)),
                    ),
                    _ => Item::Other,
                })
            }
            _ => {
                let mut text = self.word()?.to_owned();
                while self.accept_mark(b'|') {
                    text = text + " " + self.word()?;
                }
                Ok(text.parse().map_or(Item::Text(text), Item::Number))
            }
        }
    }
}
