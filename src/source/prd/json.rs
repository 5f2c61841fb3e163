//! JSON values that know where they stand in their file, and keep numbers as they are written.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::value::RawValue;

use crate::model::text;
use crate::process::secrets;

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub raw: &'a str,
    start: usize,
}

pub struct Field<'a> {
    pub key: String,
    /// The key in lower case and without separators, so that `dependsOn` is `depends_on`.
    pub name: String,
    pub value: Node<'a>,
}

/// An object's fields, in file order.
pub struct Fields<'a>(pub Vec<Field<'a>>);

impl<'a> Node<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        // Only a full parse bounds the depth and checks each escape.
        serde_json::from_str::<serde_json::Value>(text)?;
        Ok(Self { raw: text, start: 0 }.inner(serde_json::from_str(text)?))
    }

    fn inner(self, value: &'a RawValue) -> Self {
        let raw = value.get();
        Self { raw, start: self.start + (raw.as_ptr().addr() - self.raw.as_ptr().addr()) }
    }

    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.raw.len()
    }

    pub fn is_object(self) -> bool {
        self.raw.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.raw.starts_with('[')
    }

    /// Anything but an object has none.
    pub fn fields(self) -> Fields<'a> {
        let map: Option<BTreeMap<String, &RawValue>> =
            self.is_object().then(|| serde_json::from_str(self.raw).ok()).flatten();
        let field = |(key, value): (String, _)| {
            let name = key.chars().filter(|c| !"_- ".contains(*c)).map(|c| c.to_ascii_lowercase()).collect();
            Field { key, name, value: self.inner(value) }
        };
        let mut fields: Vec<_> = map.into_iter().flatten().map(field).collect();
        fields.sort_by_key(|field| field.value.start);
        Fields(fields)
    }

    /// An array's items. Any other value stands for a list of itself, and `null` for an empty one.
    pub fn items(self) -> Vec<Self> {
        if !self.is_array() {
            return Some(self).filter(|_| self.raw != "null").into_iter().collect();
        }
        let items: Vec<&RawValue> = serde_json::from_str(self.raw).unwrap_or_default();
        items.into_iter().map(|item| self.inner(item)).collect()
    }

    /// A string that is not blank, a number or a boolean, as plain text.
    pub fn text(self) -> Option<String> {
        if !self.raw.starts_with('"') {
            return (!self.is_object() && !self.is_array() && self.raw != "null")
                .then(|| self.raw.to_owned());
        }
        let string: String = serde_json::from_str(self.raw).ok()?;
        // An escape may have hidden a secret from the mask that the whole file went through.
        let plain = text::plain(&secrets::mask(&string)).replace('\u{a0}', " ");
        Some(plain.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

impl<'a> Fields<'a> {
    /// The fields with these names, in the order of the names.
    pub fn all(&self, names: &[&str]) -> impl Iterator<Item = &Field<'a>> {
        names.iter().filter_map(|name| self.0.iter().find(|field| field.name == *name))
    }

    pub fn get(&self, names: &[&str]) -> Option<&Field<'a>> {
        self.all(names).next()
    }

    pub fn text(&self, names: &[&str]) -> Option<String> {
        self.all(names).find_map(|field| field.value.text())
    }
}
