//! The published measurements.

use anyhow::{Context, Result, bail};
use tremula::Chip;

/// One row of `figures.tsv`.
pub struct Figure {
    pub id: &'static str,
    pub kind: &'static str,
    /// Whether a constant was fitted to it, so that it cannot score the model.
    pub fitted: bool,
    pub chip: Chip,
    pub value: f64,
    pub unit: &'static str,
}

pub fn all() -> Result<Vec<Figure>> {
    let rows = include_str!("../figures.tsv").lines().filter(|line| !line.starts_with('#'));
    rows.map(|row| parse(row).with_context(|| format!("figures.tsv: {row}"))).collect()
}

fn parse(row: &'static str) -> Result<Figure> {
    let [id, kind, usage, chip, value, unit, _source] = row.split('\t').collect::<Vec<_>>()[..]
    else {
        bail!("a row has seven columns");
    };
    let chips = [Chip::Mk1, Chip::Gc200, Chip::Bow, Chip::C600];
    let chip = chips.into_iter().find(|known| known.name() == chip).context("no such chip")?;
    Ok(Figure { id, kind, fitted: usage == "fit", chip, value: value.parse()?, unit })
}

impl Figure {
    /// For a unit of time, how many cycles make one. For a rate, how much work a cycle does at one.
    fn scale(&self) -> Result<(f64, bool)> {
        let hz = self.chip.clock_hz() as f64;
        Ok(match self.unit {
            "cycles" => (1.0, false),
            "ns" => (hz / 1e9, false),
            "us" => (hz / 1e6, false),
            "s" => (hz, false),
            "FLOP/cycle" => (1.0, true),
            "GB/s" => (1e9 / hz, true),
            "TB/s" | "TFLOP/s" => (1e12 / hz, true),
            other => bail!("there is no unit {other}"),
        })
    }

    /// In this row's unit, `cycles` spent on `work` bytes or operations.
    pub fn in_unit(&self, cycles: f64, work: f64) -> Result<f64> {
        let (scale, rate) = self.scale()?;
        Ok(if rate { work / cycles / scale } else { cycles / scale })
    }

    /// The cycles that silicon spent on `work`.
    pub fn cycles(&self, work: f64) -> Result<f64> {
        let (scale, rate) = self.scale()?;
        Ok(if rate { work / self.value / scale } else { self.value * scale })
    }
}
