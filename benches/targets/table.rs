//! Figures, and how they are shown.

use std::fmt;

use anyhow::Result;

pub const ROUNDS: usize = 5;

pub struct Row {
    what: String,
    figure: f64,
    unit: &'static str,
    target: Option<f64>,
    note: String,
}

impl Row {
    pub fn new(what: &str, figure: f64, unit: &'static str) -> Self {
        Self { what: what.into(), figure, unit, target: None, note: String::new() }
    }

    /// `own` as a multiple of `min_passing`. The two take turns, so that the machine's mood touches both alike.
    pub fn against(
        what: &str,
        rounds: usize,
        mut own: impl FnMut() -> Result<f64>,
        mut min_passing: impl FnMut() -> Result<f64>,
    ) -> Result<Self> {
        let (owns, floors) = (0..rounds).map(|_| Ok((own()?, min_passing()?))).collect::<Result<_>>()?;
        let (own, min_passing) = (median(owns), median(floors));
        Ok(Self::new(what, own / min_passing, "×").noting(format!(
            "{:.1} ms against {:.1}",
            own * 1e3,
            min_passing * 1e3
        )))
    }

    pub fn at_most(self, target: f64) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn noting(self, note: String) -> Self {
        Self { note, ..self }
    }

    pub fn is_met(&self) -> bool {
        self.target.is_none_or(|target| self.figure <= target)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, figure, unit, note, .. } = self;
        let verdict = if self.is_met() { "met" } else { "MISSED" };
        let target = self.target.map(|target| format!("at most {target}: {verdict}")).unwrap_or_default();
        let digits = if figure.fract() == 0.0 { 0 } else { 2 };
        out.write_str(format!("{what:<46}{figure:>8.digits$} {unit:<6}{target:<22}{note}").trim_end())
    }
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

pub fn median_of(rounds: usize, mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    Ok(median((0..rounds).map(|_| measure()).collect::<Result<_>>()?))
}
